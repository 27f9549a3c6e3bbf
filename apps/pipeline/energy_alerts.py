"""Alerts the operator to energy or water that was not booked, with its likely cause and the remedy."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from apps.core.envelope import Cause
from apps.core.publishing import publish_throttled
from apps.pipeline import events
from apps.pipeline.intervals import RejectReason
from apps.telemetry import catalogue

ALERT_INTERVAL = timedelta(days=1)


class Rejection(NamedTuple):
    cause: Cause
    variable: str
    reason: RejectReason


def publish(rejections: Iterable[Rejection]) -> None:
    """Publish at most one alert a day for each device and variable."""
    distinct = {(cause.context.device_id, variable, reason): cause for cause, variable, reason in rejections}
    event: type[events.EnergyNotBooked]
    for (device_id, variable, reason), cause in distinct.items():
        if variable in (catalogue.WATER_TOTAL, catalogue.WATER_DELTA):
            water = events.WaterNotBooked(cause, device=device_id, variable=variable)
            publish_throttled(water, ALERT_INTERVAL, device=device_id, variable=variable)
            continue
        if reason is RejectReason.NEGATIVE:
            event = events.EnergyNegative
            advice = _reversal_advice(variable)
        else:
            event = events.EnergyExcessive
            advice = "If the amount is real, correct ct_ratio or raise max_power_kw."
        advice += f" Then correct the history: qapu replay --recompute --device {device_id} --start DATE --end DATE"
        alert = event(cause, device=device_id, variable=variable, advice=advice)
        publish_throttled(alert, ALERT_INTERVAL, device=device_id, variable=variable)


def _reversal_advice(variable: str) -> str:
    is_phase = variable.endswith(catalogue.PHASES)
    suspect = f"The current transformer of phase {variable[-1]}" if is_phase else "A current transformer"
    target = variable
    if variable.endswith("_TOT"):  # A sent AE_DELTA may be stored as AE_TOT, but a profile goes by the name as sent.
        target += f" (or {variable.removesuffix('_TOT')}_DELTA, if the device sends the amount under that name)"
    return (
        f"{suspect} may be reversed. Give {target} a calibration profile with a gain of -1 on this device,"
        " and remove that if the transformer is ever turned round."
    )
