from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.core.admin_base import BaseAdmin, RecordAdmin
from apps.core.admin_devices import find_ids
from apps.notifications.models import Message, MessageTemplate, Mute, Notice, PumpSubscription, PushToken


@admin.register(Message)
class MessageAdmin(RecordAdmin):
    list_display = ["create_time", "device_link", "user", "channel", "title", "status", "error"]
    list_filter = ["status", "channel", "kind"]
    search_fields = ["user__username"]
    search_help_text = _("A whole username, or a device's name or whole id")
    exclude = ["reached", "open_until"]
    readonly_fields = ["device_link"]

    def device_of_row(self) -> Subquery:
        return Subquery(_notices_of_row().order_by("id").values("device")[:1])

    def get_queryset(self, request: HttpRequest) -> QuerySet[Message]:
        counts = _notices_of_row().values("message").annotate(count=Count("device", distinct=True))
        return super().get_queryset(request).annotate(device_count=Subquery(counts.values("count")))

    @admin.display(description=_("Device"))
    def device_link(self, row: Any) -> str | None:
        """One message can tell of several devices."""
        first = super().device_link(row)
        return format_html("{} (+{})", first, row.device_count - 1) if first and row.device_count > 1 else first

    def search(self, queryset: QuerySet[Message], term: str) -> QuerySet[Message]:
        if users := list(User.objects.filter(username__folded=term)):
            return queryset.filter(user__in=users)
        notices = Notice.objects.filter(device__in=find_ids(term, self.max_searched_devices))
        return queryset.filter(pk__in=notices.values("message"))


def _notices_of_row() -> QuerySet[Notice]:
    return Notice.objects.filter(message=OuterRef("pk")).exclude(device=None)


@admin.register(MessageTemplate)
class MessageTemplateAdmin(BaseAdmin):
    can_add = can_delete = False
    list_display = ["kind", "language", "title", "body"]
    readonly_fields = ["kind", "language"]


@admin.register(Mute)
class MuteAdmin(BaseAdmin):
    list_display = ["user", "channel", "kind"]


@admin.register(PushToken)
class PushTokenAdmin(BaseAdmin):
    """Deleting a token stops the push messages to a lost phone."""

    can_add = can_change = False
    list_display = fields = ["user", "session", "update_time"]
    search_fields = ["user__username"]


@admin.register(PumpSubscription)
class PumpSubscriptionAdmin(BaseAdmin):
    """People choose these in the app."""

    can_add = can_change = False
    list_display = fields = ["user", "station", "on_start", "on_stop"]
    list_select_related = ["user", "station__device"]
    search_fields = ["user__username"]
