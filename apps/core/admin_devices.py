"""A list's column for the well that each row is about, and the search by that well's name."""

from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import Expression, F, OuterRef, Q, QuerySet, Subquery, Value
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin

from apps.core.envelope import Fault, printable

MAX_SEARCH_LENGTH = 200


def _devices() -> QuerySet:
    return apps.get_model("devices.Device").objects.all()  # The devices app is in a higher layer.


def _matching(term: str) -> QuerySet:
    return _devices().filter(Q(pk=term.upper()) | Q(name__folded__contains=term))


def name_of(id_field: str) -> Subquery:
    """An annotation with the name of the device whose id is in this field. It is null if none is registered."""
    return Subquery(_devices().filter(pk=OuterRef(id_field)).values("name"))


def find_ids(term: str, at_most: int) -> list[str]:
    """The ids that a search means. A whole name wins, so that "Well 1" does not also find "Well 12"."""
    found = _devices().filter(Q(pk=term.upper()) | Q(name__folded=term)) or _matching(term)[: at_most + 1]
    if len(found) > at_most:
        message = _("More than {} devices have this in their names. Type more of the name, or a device id.")
        raise Fault("TOO_MANY_DEVICES", message.format(at_most))
    return [device.pk for device in found] or [term.upper()]  # A refused packet's device may not be registered.


class DeviceColumn(ModelAdmin):
    """Adds `device_link`, for `list_display` and `fields`. The list's own query fetches the names."""

    device_lookup = "device_id"

    def device_of_row(self) -> Expression | F | Subquery:
        return F(self.device_lookup)

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        rows = super().get_queryset(request)
        if "device_link" not in self.list_display:
            return rows
        may_open = any(request.user.has_perm(f"devices.{verb}_device") for verb in ("view", "change"))
        rows = rows.annotate(linked_device_id=self.device_of_row(), may_open_device=Value(may_open))
        return rows.annotate(device_name=name_of("linked_device_id"))

    @admin.display(description=_("Device"))
    def device_link(self, row: Any) -> str | None:
        if not hasattr(row, "linked_device_id"):  # The row is being added.
            return None
        if row.device_name is None or not row.may_open_device:
            return row.device_name or row.linked_device_id
        url = reverse("admin:devices_device_change", args=[row.linked_device_id])
        return format_html('<a class="q-link" href="{}">{}</a>', url, row.device_name or row.linked_device_id)

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, term: str) -> tuple[QuerySet, bool]:
        found, may_have_duplicates = super().get_search_results(request, queryset, term)
        if term := printable(term, MAX_SEARCH_LENGTH).strip():
            found |= queryset.filter(linked_device_id__in=_matching(term).values("pk"))
        return found, may_have_duplicates
