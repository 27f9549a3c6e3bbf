from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django_filters import FilterSet
from rest_framework import serializers, viewsets
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from apps.api import base, fields, filters, pagination, permissions
from apps.api.lookups import find_device
from apps.api.people import NameField
from apps.devices import access
from apps.devices.models import Site
from apps.notes.models import Note, notes_of


class NoteSerializer(fields.ModelCleanSerializer):
    device_id = fields.DeviceIdField(required=False, allow_null=True)
    site = fields.ReferenceField(Site, access.sites_of, required=False, allow_null=True)
    author_name = NameField("author_id")

    class Meta:
        model = Note
        read_only_fields = ["author"]
        fields = ["id", "device_id", "site", "text", "remind_time", "author", "author_name", "create_time"]

    def validate_device_id(self, device_id: str | None) -> str | None:
        return find_device(self.context["request"], device_id, access.COMMANDERS).pk if device_id else None

    def validate_remind_time(self, time: datetime | None) -> datetime | None:
        is_unchanged = self.instance is not None and time == self.instance.remind_time
        if time and not is_unchanged and not timezone.now() < time < timezone.now() + timedelta(days=100 * 365):
            raise serializers.ValidationError(_("It must be in the future, and within a century."), "out_of_range")
        return time


class NoteFilter(FilterSet):
    device_id = filters.DeviceIdFilter()
    site = filters.IdFilter()


@base.summarise("the notes on my devices and sites")
class NoteViewSet(base.ViewSet, viewsets.ModelViewSet):
    staff_permissions = permissions.for_model("notes.note")
    serializer_class = NoteSerializer
    pagination_class = pagination.NewestFirst
    filterset_class = NoteFilter

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return notes_of(self.user)

    def check_object_permissions(self, request: Request, note: Note) -> None:
        if request.method not in SAFE_METHODS and not access.may_change(self.user, note.author_id):
            raise PermissionDenied(_("Only its author may change a note."))

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.save(author=self.user)
