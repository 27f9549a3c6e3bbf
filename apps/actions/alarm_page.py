"""What an alarm's page shows: its reading, what became of its stop, and who was told what."""

from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from django.db.models import Prefetch, QuerySet

from apps.actions import outcomes, wording
from apps.actions.models import RESET, Alarm, StepRun
from apps.commands import lockouts
from apps.commands.models import STOP, Pump
from apps.notifications.models import Notice
from apps.rules.models import RuleEvent

CHART_MARGIN = timedelta(hours=3)


class ShownStep(NamedTuple):
    run: StepRun
    outcome: outcomes.Outcome

    @property
    def is_reset(self) -> bool:
        return self.run.on == RESET

    @property
    def is_bad(self) -> bool:
        return self.outcome.status in (StepRun.Status.FAILED, StepRun.Status.REFUSED)


def describe_steps(runs: QuerySet[StepRun]) -> list[ShownStep]:
    runs = runs.select_related("alarm", "command").prefetch_related("messages__user")
    return [ShownStep(run, outcomes.of_run(run)) for run in runs]


def context(alarm: Alarm) -> dict[str, object]:
    event = RuleEvent.objects.filter(pk=alarm.pk).first()
    results = event.rules if event else []
    # A message can also tell of other pumps' alarms, which do not belong on this page.
    own_notices = Prefetch("messages__notices", Notice.objects.filter(alarm_id=alarm.pk), to_attr="own_notices")
    steps = describe_steps(alarm.steps.prefetch_related(own_notices))
    stops = [step.run.command for step in steps if step.run.command and step.run.command.command_id == STOP]
    around = {"start": (alarm.time - CHART_MARGIN).isoformat(), "end": (alarm.time + CHART_MARGIN).isoformat()}
    return {
        "alarm": alarm,
        "event": event,
        "chart_query": urlencode(around),
        "readings": wording.describe_readings(results, wording.units_of(results), is_reset=False),
        "stop": alarm.stop_command or next(iter(stops), None),
        "pump": Pump.objects.filter(station__device=alarm.device_id).first(),
        "lockouts": lockouts.open_for_device(alarm.device_id).select_related("created_by").order_by("id"),
        "steps": steps,
    }
