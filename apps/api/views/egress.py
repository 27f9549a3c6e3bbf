from typing import Any

import msgspec
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, pagination, permissions
from apps.api.lookups import find_managed_project
from apps.api.people import NameField
from apps.egress import feeding, policies, samples, sending
from apps.egress.models import Delivery, Policy


class PolicySerializer(serializers.ModelSerializer):
    headers_template = serializers.DictField(required=False)
    secret = serializers.CharField(
        required=False,
        max_length=policies.MAX_SECRET,
        help_text="A token, user:password, or a PEM certificate and key. It is never shown, except that a webhook's,"
        " if Qapu makes it, is in that one reply.",
    )
    created_by_name = NameField("created_by_id")
    updated_by_name = NameField("updated_by_id")

    class Meta:
        model = Policy
        exclude = ["sealed_secret"]
        read_only_fields = ["project"]
        validators = ()

    def save(self, **kwargs: object) -> Policy:
        policy: Any = self.instance or Policy(**kwargs)
        if self.validated_data.get("target_type", policy.target_type) != policy.target_type:
            policy.security_profile = ""
        for name, value in self.validated_data.items():
            if name != "secret":
                setattr(policy, name, value)
        new_secret = policies.prepare(policy, self.validated_data.get("secret", ""))
        policies.save(policy, self.context["request"].user)
        if new_secret:
            policy.secret = new_secret
        self.instance = policy
        return policy


class AttemptSerializer(serializers.Serializer):
    time = serializers.DateTimeField()
    result = serializers.CharField()


class DeliverySerializer(serializers.ModelSerializer):
    attempts = AttemptSerializer(many=True)

    class Meta:
        model = Delivery
        fields = ["id", "message_id", "device", "is_test", "status", "body", "attempts", "create_time"]


class PreviewSerializer(serializers.Serializer):
    event = serializers.JSONField()
    body = serializers.JSONField(allow_null=True, help_text="Null if the event would not be sent.")


class DraftSerializer(serializers.Serializer):
    transform_profile = serializers.CharField(required=False, max_length=4000, help_text="Instead of the stored one.")


class ReplayedSerializer(serializers.Serializer):
    replayed = serializers.IntegerField()


@base.summarise("a project's feeds to partners")
class PolicyViewSet(base.ViewSet, viewsets.ModelViewSet):
    staff_permissions = permissions.for_model(
        "egress.policy",
        preview=["egress.view_policy"],
        test=["egress.change_policy"],
        replay=["egress.change_delivery"],
    )
    serializer_class = PolicySerializer
    shows_secrets = True  # A partner's URL or headers may hold its key.

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(project=find_managed_project(self.user, self.kwargs["project_id"]))

    def create(self, request: Request, *args: object, **kwargs: object) -> Response:
        project = find_managed_project(self.user, self.kwargs["project_id"])
        serializer = self.get_serializer(data=request.data)
        serializer.is_valid(raise_exception=True)
        serializer.save(project=project)
        return Response(serializer.data, 201)

    @extend_schema(
        summary="Show what a sample event would become", request=DraftSerializer, responses=PreviewSerializer
    )
    @action(["post"], detail=True)
    def preview(self, request: Request, **path: int) -> Response:
        policy = self.get_object()
        policy.transform_profile = self.read_body(DraftSerializer).get("transform_profile", policy.transform_profile)
        event = samples.sample_event(policy)
        return Response({"event": event, "body": msgspec.json.decode(sending.body_of(policy, event) or "null")})

    @extend_schema(summary="Send a sample event, once", request=None, responses={201: DeliverySerializer})
    @action(["post"], detail=True)
    def test(self, request: Request, **path: int) -> Response:
        return Response(DeliverySerializer(feeding.send_test(self.get_object())).data, 201)

    @extend_schema(summary="Send the failed deliveries again", request=None, responses=ReplayedSerializer)
    @action(["post"], detail=True)
    def replay(self, request: Request, **path: int) -> Response:
        return Response({"replayed": feeding.replay(self.get_object().deliveries.filter(is_test=False))})


@base.summarise("a feed's deliveries")
class DeliveryViewSet(mixins.ListModelMixin, base.ViewSet):
    staff_permissions = permissions.for_model("egress.delivery")
    serializer_class = DeliverySerializer
    pagination_class = pagination.NewestFirst
    filterset_fields = ["status"]

    def restrict(self, queryset: QuerySet) -> QuerySet:
        project = find_managed_project(self.user, self.kwargs["project_id"])
        policy = generics.get_object_or_404(project.egress_policies, pk=self.kwargs["id"])
        return queryset.filter(policy=policy)
