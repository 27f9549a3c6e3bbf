"""Alerts the operator to energy that was not booked, with its likely cause and the cure."""

from collections.abc import Iterable
from datetime import timedelta

from apps.core.envelope import Cause
from apps.core.publishing import publish_throttled
from apps.pipeline import events
from apps.pipeline.intervals import Problem
from apps.telemetry import catalogue

QUIET = timedelta(days=1)
Refusal = tuple[Cause, str, Problem]  # a packet, its variable, and what is wrong with that


def publish(refusals: Iterable[Refusal]) -> None:
    """At most one a day for each device and variable."""
    distinct = {(cause.context.device_id, variable, problem): cause for cause, variable, problem in refusals}
    event: type[events.EnergyNotBooked]
    for (device_id, variable, problem), cause in distinct.items():
        if problem is Problem.NEGATIVE:
            event, advice = events.EnergyNegative, _about_reversal(variable)
        else:
            event, advice = events.EnergyExcessive, "If the amount is real, correct ct_ratio or raise max_power_kw."
        advice += f" Then correct the history: qapu replay --recompute --device {device_id} --start DATE --end DATE"
        alert = event(cause, device=device_id, variable=variable, advice=advice)
        publish_throttled(alert, QUIET, device=device_id, variable=variable)


def _about_reversal(variable: str) -> str:
    phase = variable[-1] if variable.endswith(catalogue.PHASES) else None
    suspect = f"The current transformer of phase {phase}" if phase else "A current transformer"
    return (
        f"{suspect} may be reversed. Give {variable} a calibration profile with a gain of -1 on this device,"
        " and remove that if the transformer is ever turned round."
    )
