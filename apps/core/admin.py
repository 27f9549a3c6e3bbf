from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from django_celery_beat import models as beat
from unfold.decorators import action

from apps.core import outbox
from apps.core.admin_base import RecordAdmin, as_block, confirmation, found
from apps.core.models import DeadLetter, LoggedEvent

# Beat's entries are a few fixed ticks, rewritten from the settings at every start.
admin.site.unregister(
    [beat.PeriodicTask, beat.IntervalSchedule, beat.CrontabSchedule, beat.SolarSchedule, beat.ClockedSchedule]
)


class EnvelopeAdmin(RecordAdmin):
    search_fields = ["device_id", "trace_id"]
    search_help_text = _("A whole device id or trace id")
    exclude = ["envelope"]
    readonly_fields = ["create_time", "content"]

    @admin.display(description=_("Envelope"))
    def content(self, row: LoggedEvent | DeadLetter) -> str:
        return as_block(row.envelope)


@admin.register(LoggedEvent)
class LoggedEventAdmin(EnvelopeAdmin):
    list_display = ["create_time", "event", "topic", "device_link", "trace_id"]
    list_filter = ["topic"]
    orderings = {"q": "-id", "topic__exact": "-create_time"}


@admin.register(DeadLetter)
class DeadLetterAdmin(EnvelopeAdmin):
    list_display = ["create_time", "queue", "device_link", "error_code", "error_message"]
    list_filter = ["queue"]
    actions = ["replay"]
    actions_detail = ["replay_one"]

    def has_replay_permission(self, request: HttpRequest, object_id: str = "") -> bool:
        return request.user.has_perm("core.change_deadletter")

    @admin.action(description=_("Replay"), permissions=["replay"])
    def replay(self, request: HttpRequest, letters: QuerySet[DeadLetter]) -> None:
        self.message_user(request, _("Queued again: %s.") % outbox.replay(letters))

    @action(description=_("Replay"), url_path="replay", permissions=["replay"])
    def replay_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        letter = found(self, request, object_id)
        if request.method != "POST":
            return confirmation(request, _("Replay"), f"{letter}. {letter.error_message}")
        self.replay(request, DeadLetter.objects.filter(pk=letter.pk))
        return redirect("admin:core_deadletter_changelist")
