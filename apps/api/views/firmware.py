from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Project
from apps.api import base, fields, pagination, permissions
from apps.api.people import NameField
from apps.devices.models import Device, ManufacturerModel
from apps.fota import rollouts
from apps.fota.models import Image, Rollout, Target

CHANGE = ["fota.change_rollout"]


class ImageSerializer(serializers.ModelSerializer):
    model = fields.ReferenceField(
        ManufacturerModel, lambda caller: ManufacturerModel.objects.filter(equipment_type=None)
    )
    content = serializers.CharField(write_only=True, trim_whitespace=False, help_text="The Intel HEX file's text.")

    class Meta:
        model = Image
        fields = ["id", "version", "model", "notes", "content", "size", "md5", "is_released", "create_time"]

    def create(self, validated_data: dict[str, str]) -> Image:
        image = Image(**validated_data)
        try:
            image.fill(validated_data["content"].encode())
        except ValidationError as error:
            raise ValidationError({"content": error}) from None
        image.save(force_insert=True)
        return image


class ReleaseSerializer(serializers.ModelSerializer):
    class Meta:
        model = Image
        fields = [name for name in ImageSerializer.Meta.fields if name != "content"]
        read_only_fields = ["id", "version", "model"]


@base.summarise("the firmware images (staff)")
class ImageViewSet(mixins.CreateModelMixin, mixins.UpdateModelMixin, base.StaffViewSet):
    staff_permissions = permissions.for_model("fota.image")
    queryset = Image.objects.defer("content")
    pagination_class = pagination.NewestFirst

    def get_serializer_class(self) -> type[serializers.ModelSerializer]:
        return ImageSerializer if self.action == "create" else ReleaseSerializer


class RolloutSerializer(serializers.ModelSerializer):
    image = fields.ReferenceField(Image)
    devices = fields.ReferenceField(Device, many=True, required=False, write_only=True)
    project = fields.ReferenceField(
        Project, required=False, write_only=True, help_text="Its devices of the image's model."
    )
    all_devices = serializers.BooleanField(default=False, write_only=True, help_text="All of the image's model.")
    counts = serializers.SerializerMethodField(help_text="How many devices are in each state.")
    created_by_name = NameField("created_by_id")

    class Meta:
        model = Rollout
        exclude = ["wave_size"]

    def get_counts(self, rollout: Rollout) -> dict[str, int]:
        return rollouts.counts(rollout)

    def create(self, validated_data: dict[str, Any]) -> Rollout:
        devices = validated_data.pop("devices", [])
        project = validated_data.pop("project", None)
        all_devices = validated_data.pop("all_devices")
        rollout = Rollout(**validated_data)
        rollouts.start(rollout, rollouts.choose(rollout, devices, project, all_devices), self.context["request"].user)
        return rollout


@base.summarise("the rollouts (staff)")
class RolloutViewSet(mixins.CreateModelMixin, mixins.RetrieveModelMixin, base.StaffViewSet):
    staff_permissions = permissions.for_model("fota.rollout", pause=CHANGE, resume=CHANGE, cancel=CHANGE)
    pagination_class = pagination.NewestFirst
    serializer_class = RolloutSerializer

    @extend_schema(summary="Pause a rollout (staff)", request=None)
    @action(["post"], detail=True)
    def pause(self, request: Request, id: int) -> Response:
        return self._change("pause")

    @extend_schema(summary="Resume a rollout (staff)", request=None)
    @action(["post"], detail=True)
    def resume(self, request: Request, id: int) -> Response:
        return self._change("resume")

    @extend_schema(summary="Cancel a rollout (staff)", request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, id: int) -> Response:
        return self._change("cancel")

    def _change(self, verb: str) -> Response:
        rollout = self.get_object()
        rollouts.change(rollout, verb)
        return Response(self.get_serializer(rollout).data)


class TargetSerializer(serializers.ModelSerializer):
    class Meta:
        model = Target
        fields = ["device", "state", "wave", "deadline", "detail", "update_time"]


@base.summarise("a rollout's devices (staff)")
class TargetViewSet(base.StaffViewSet):
    staff_permissions = permissions.for_model("fota.target")
    pagination_class = pagination.NewestFirst
    serializer_class = TargetSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(rollout=generics.get_object_or_404(Rollout.objects, pk=self.kwargs["id"]))
