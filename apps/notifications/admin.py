from django.contrib import admin
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.core.admin_base import BaseAdmin, RecordAdmin
from apps.notifications.models import Message, MessageTemplate, Mute, PumpSubscription, PushToken


@admin.register(Message)
class MessageAdmin(RecordAdmin):
    list_display = ["create_time", "user", "channel", "title", "status", "error"]
    list_filter = ["status", "channel", "kind"]
    search_fields = ["user__username"]
    search_help_text = _("A whole username")
    exclude = ["reached", "open_until"]

    def search(self, queryset: QuerySet[Message], term: str) -> QuerySet[Message]:
        return queryset.filter(user__in=list(User.objects.filter(username__folded=term)))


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
