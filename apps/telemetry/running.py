"""Works out when a pump ran, from one packet to the next. Irrigations and the water from a flow both follow this."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.telemetry import motor
from apps.telemetry.shares import LONGEST_GAP

OTHER_CURRENTS = ("IRMS_A", "IRMS")
POWERS = ("P_TOT", "P")
VARIABLES = frozenset({"STATUS", "T_Pump", *motor.CURRENTS, *OTHER_CURRENTS, *POWERS})  # all that is read here
RUNNING_WATTS = 3000  # about what `motor.RUNNING_AMPS` gives, for a motor whose nameplate is not known
ROUNDING = timedelta(minutes=1)  # A device may count T_Pump in whole minutes.


class Point(NamedTuple):
    """A time at which a packet showed whether the pump was running."""

    time: datetime
    is_running: bool
    minutes: float | None = None  # the sum of T_Pump since the point before


class Running(NamedTuple):
    """The part of the time between two points in which the pump ran. It is empty if nothing shows that it did."""

    start: datetime
    end: datetime
    is_uncertain: bool = False  # The packets leave open when it began or ended.


def is_running(
    values: Mapping[str, float],
    rated_amps: float | None = None,
    rated_kw: float | None = None,
    failed_inputs: Collection[str] = (),
) -> bool | None:
    """Return None if these values do not say. Without a STATUS, the current decides, and else the power."""
    shown = motor.read(values, motor.rounded_bits(values.get("STATUS", 0)), rated_amps, failed_inputs).is_running
    if shown is not None:
        return shown
    if currents := [values[name] for name in (*motor.CURRENTS, *OTHER_CURRENTS) if name in values]:
        return min(currents) > motor.running_amps(rated_amps)
    if powers := [values[name] for name in POWERS if name in values]:
        return abs(powers[0]) > (rated_kw * 100 if rated_kw else RUNNING_WATTS)
    return None


def is_gap(before: datetime, after: datetime) -> bool:
    return after - before > LONGEST_GAP


def run_between(before: Point, after: Point) -> Running | None:
    """Return None if the pump was off all the time.

    A device reports a change at once, so a pump keeps its state until the packet that shows another. If that packet
    was lost, T_Pump says when the change was. Across a gap, only T_Pump shows that the pump ran at all.
    """
    ran = _counted_time(before, after)
    has_gap = is_gap(before.time, after.time)
    if before.is_running:
        is_whole = not has_gap if ran is None else ran >= after.time - before.time - ROUNDING
        if is_whole or (after.is_running and not has_gap):
            return Running(before.time, after.time)
        if ran is None:
            return Running(before.time, before.time, is_uncertain=True)
        return Running(before.time, before.time + ran, is_uncertain=after.is_running)
    if ran is not None and ran > ROUNDING:
        return Running(max(after.time - ran, before.time), after.time, is_uncertain=not after.is_running)
    if after.is_running:
        return Running(after.time, after.time, is_uncertain=has_gap and ran is None)
    return None


def _counted_time(before: Point, after: Point) -> timedelta | None:
    """Return what T_Pump counted between the points, or None if it may include other time."""
    if after.minutes is None or (before.minutes is None and not before.is_running):
        return None
    if not 0 <= after.minutes <= (after.time - before.time + ROUNDING) / timedelta(minutes=1):
        return None
    return timedelta(seconds=round(after.minutes * 60))
