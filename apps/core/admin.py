from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from django_celery_beat import models as beat
from unfold.decorators import action

from apps.core import outbox
from apps.core.admin_actions import confirm_action
from apps.core.admin_base import TracedAdmin, ask_to_confirm, preformatted
from apps.core.admin_values import in_words
from apps.core.models import DeadLetter, LoggedEvent

DISMISSAL = _("Work that is dismissed stays undone, and its dead letter is deleted.")

# Celery beat's schedule is rewritten from the settings at every start, so editing it would have no effect.
admin.site.unregister(
    [beat.PeriodicTask, beat.IntervalSchedule, beat.CrontabSchedule, beat.SolarSchedule, beat.ClockedSchedule]
)


class EnvelopeAdmin(TracedAdmin):
    exclude = ["envelope", "device_id"]
    readonly_fields = ["device_link", "create_time", "content"]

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
    actions = ["replay", "dismiss"]
    actions_detail = ["replay_one", "dismiss_one"]

    @admin.action(description=_("Replay"), permissions=["operate"])
    def replay(self, request: HttpRequest, queryset: QuerySet[DeadLetter]) -> None:
        text = _("Queued again: %s. Whatever fails again comes back to this list.")
        messages.info(request, text % outbox.replay(queryset))

    @admin.action(description=_("Dismiss"), permissions=["operate"])
    def dismiss(self, request: HttpRequest, queryset: QuerySet[DeadLetter]) -> HttpResponse | None:
        if question := confirm_action(request, queryset, _("Dismiss"), DISMISSAL, _describe):
            return question
        _delete(request, queryset)
        return None

    @action(description=_("Replay"), url_path="replay", permissions=["operate"])
    def replay_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        dead_letter = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            return ask_to_confirm(request, _("Replay"), _describe(dead_letter))
        self.replay(request, DeadLetter.objects.filter(pk=dead_letter.pk))
        return redirect("admin:core_deadletter_changelist")

    @action(description=_("Dismiss"), url_path="dismiss", permissions=["operate"])
    def dismiss_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        dead_letter = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            return ask_to_confirm(request, _("Dismiss"), f"{DISMISSAL} {_describe(dead_letter)}")
        _delete(request, DeadLetter.objects.filter(pk=dead_letter.pk))
        return redirect("admin:core_deadletter_changelist")


def _describe(letter: DeadLetter) -> str:
    return f"{letter}. {in_words(letter.error_message)}"


def _delete(request: HttpRequest, letters: QuerySet[DeadLetter]) -> None:
    count, _by_model = letters.delete()
    messages.success(request, _("Dismissed: %s. Qapu will not try again.") % count)
