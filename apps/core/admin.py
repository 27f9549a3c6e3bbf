from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django_celery_beat import models as beat

from apps.core import outbox
from apps.core.admin_base import RecordAdmin, as_block
from apps.core.models import DeadLetter, LoggedEvent

# Beat's entries are a few fixed ticks, rewritten from the settings at every start.
admin.site.unregister(
    [beat.PeriodicTask, beat.IntervalSchedule, beat.CrontabSchedule, beat.SolarSchedule, beat.ClockedSchedule]
)


class EnvelopeAdmin(RecordAdmin):
    search_fields = ["device_id", "trace_id"]
    search_help_text = "A whole device id or trace id"
    exclude = ["envelope"]
    readonly_fields = ["create_time", "content"]

    @admin.display(description="Envelope")
    def content(self, row: LoggedEvent | DeadLetter) -> str:
        return as_block(row.envelope)


@admin.register(LoggedEvent)
class LoggedEventAdmin(EnvelopeAdmin):
    list_display = ["create_time", "event", "topic", "device_id", "trace_id"]
    list_filter = ["topic"]


@admin.register(DeadLetter)
class DeadLetterAdmin(EnvelopeAdmin):
    list_display = ["create_time", "queue", "device_id", "error_code", "error_message"]
    list_filter = ["queue"]
    actions = ["replay"]

    def has_replay_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("core.change_deadletter")

    @admin.action(description="Replay", permissions=["replay"])
    def replay(self, request: HttpRequest, letters: QuerySet[DeadLetter]) -> None:
        self.message_user(request, f"Queued again: {outbox.replay(letters)}.")
