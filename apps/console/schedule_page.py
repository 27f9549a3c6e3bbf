"""A schedule in words: what it does, when, and how each of its runs ended. Times are in its device's zone."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.models import OuterRef, Subquery
from django.utils import timezone
from django.utils.dates import WEEKDAYS
from django.utils.formats import date_format
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from apps.automation import planning, weather, wording
from apps.automation.models import Automation, AutomationRun
from apps.commands.models import START, STOP, Command, Reason, Status
from apps.core.admin_values import rounded
from apps.devices.models import Device
from apps.irrigation.causes import LONGEST_DELAY
from apps.irrigation.models import Irrigation


class Outcome(NamedTuple):
    due: str
    text: str
    is_bad: bool


def context(automation: Automation, listed_runs: int) -> dict[str, object]:
    run_ids = list(automation.runs.order_by("-due_time").values_list("pk", flat=True)[:listed_runs])
    return {
        "what": what(automation),
        "when": when(automation),
        "next_runs": next_runs(automation),
        "runs": outcomes(run_ids).values(),
    }


def length(seconds: int) -> str:
    hours, minutes = seconds // 3600, seconds % 3600 / 60
    parts = [_("{} h").format(hours) if hours else "", _("{} min").format(rounded(minutes)) if minutes else ""]
    return " ".join(parts).strip()


def what(automation: Automation) -> str:
    if automation.command_id != START:
        return _("Stop the pump") if automation.command_id == STOP else capfirst(_(automation.command_id))
    text = _("Run the pump until it is stopped")
    if automation.duration_sec:
        text = _("Run the pump for {}").format(length(automation.duration_sec))
    turn = ", ".join(str(each) for each in (automation.for_user, automation.field) if each)
    return f"{text} ({turn})" if turn else text


def when(automation: Automation) -> str:
    if automation.kind == Automation.Kind.MANUAL:
        return automation.get_kind_display()
    text = {
        "date": _("Once, on {date} at {time}"),
        "interval": _("Every {interval}, from {date} at {time}"),
        "weekly": _("Every day at {time}") if len(set(automation.weekdays)) == 7 else _("Every {days} at {time}"),
        "cron": _("By the cron line {cron}"),
    }[automation.kind].format(
        date=date_format(automation.date) if automation.date else "",
        time=f"{automation.time:%H:%M}" if automation.time else "",
        interval=length(automation.interval_sec or 0),
        days=", ".join(str(WEEKDAYS[day - 1]) for day in sorted(set(automation.weekdays))),
        cron=automation.cron,
    )
    return f"{text} ({automation.device.time_zone})"


def next_runs(automation: Automation, count: int = 5) -> list[str]:
    """Return the next times, or else the reason why there are none."""
    if not automation.is_active:
        return [_("Switched off")]
    if automation.is_finished(timezone.now()):
        return [_("Finished")]
    times = planning.preview(automation, count)
    return [f"{date_format(time, 'D')} {_local(time, automation.device)}" for time in times] or [_("None is planned")]


def outcomes(run_ids: Collection[int]) -> dict[int, Outcome]:
    """Return how these runs ended, the newest first."""
    sent, device = OuterRef("command__sent_time"), OuterRef("device")
    around = Irrigation.objects.filter(device=device, end_time__gte=sent, start_time__lte=sent + LONGEST_DELAY)
    runs = AutomationRun.objects.filter(pk__in=run_ids).select_related("device", "command").order_by("-due_time")
    found = list(runs.annotate(irrigation_id=Subquery(around.order_by("end_time").values("pk")[:1])))
    irrigations = Irrigation.objects.in_bulk([run.irrigation_id for run in found if run.irrigation_id])
    return {
        run.pk: Outcome(_local(run.due_time, run.device), *_of_run(run, irrigations.get(run.irrigation_id)))
        for run in found
    }


def _of_run(run: AutomationRun, irrigation: Irrigation | None) -> tuple[str, bool]:
    """Return the outcome in words, and whether something went wrong."""
    if not (command := run.command):
        causes = " ".join(map(wording.of_finding, weather.met(run.weather))) or run.get_reason_display()
        return f"{run.get_status_display()}: {causes}", run.status != AutomationRun.Status.SKIPPED
    has_arrived = command.followed or (command.status == Status.ACKED and command.followed is None)
    if not (irrigation and command.command_id == START and has_arrived):
        return _of_command(command)
    if irrigation.is_running(timezone.now()):
        return _("The pump started, and is running."), False
    text = _("The pump ran until {time}. {reason}.")
    return text.format(time=_local(irrigation.end_time, run.device), reason=irrigation.get_end_reason_display()), False


def _of_command(command: Command) -> tuple[str, bool]:
    if command.followed:
        return _("The pump started.") if command.command_id == START else _("The pump stopped."), False
    reason = command.get_reason_display()
    if command.status in (Status.QUEUED, Status.SENT):
        text = _("The command is on its way.")
        return f"{text} {reason}".strip(), False
    if command.status != Status.ACKED:
        return f"{command.get_status_display()}: {reason}", True
    if command.followed is False:
        return str(Reason.NOT_FOLLOWED.label), True
    return _("The device accepted the command."), False


def _local(time: datetime, device: Device) -> str:
    local = time.astimezone(device.zone)
    return f"{date_format(local)} {local:%H:%M}"
