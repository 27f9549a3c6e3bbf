from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from django_celery_beat import models as beat
from unfold.decorators import action

from apps.core import outbox
from apps.core.admin_base import TracedAdmin, ask_to_confirm, preformatted
from apps.core.models import DeadLetter, LoggedEvent

# Celery beat's schedule is rewritten from the settings at every start, so editing it would have no effect.
admin.site.unregister(
    [beat.PeriodicTask, beat.IntervalSchedule, beat.CrontabSchedule, beat.SolarSchedule, beat.ClockedSchedule]
)


class EnvelopeAdmin(TracedAdmin):
    exclude = ["envelope"]
    readonly_fields = ["create_time", "content"]

    @admin.display(description=_("Envelope"))
    def content(self, row: LoggedEvent | DeadLetter) -> str:
        return preformatted(row.envelope)


@admin.register(LoggedEvent)
class LoggedEventAdmin(EnvelopeAdmin):
    list_display = ["create_time", "event", "topic", "device_link", "trace_id"]
    list_filter = ["topic"]
    ordering_by_parameter = {"q": "-id", "topic__exact": "-create_time"}


@admin.register(DeadLetter)
class DeadLetterAdmin(EnvelopeAdmin):
    list_display = ["create_time", "queue", "device_link", "error_code", "error_message"]
    list_filter = ["queue"]
    actions = ["replay"]
    actions_detail = ["replay_one"]

    @admin.action(description=_("Replay"), permissions=["operate"])
    def replay(self, request: HttpRequest, queryset: QuerySet[DeadLetter]) -> None:
        messages.info(request, _("Queued again: %s.") % outbox.replay(queryset))

    @action(description=_("Replay"), url_path="replay", permissions=["operate"])
    def replay_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        dead_letter = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            return ask_to_confirm(request, _("Replay"), f"{dead_letter}. {dead_letter.error_message}")
        self.replay(request, DeadLetter.objects.filter(pk=dead_letter.pk))
        return redirect("admin:core_deadletter_changelist")
