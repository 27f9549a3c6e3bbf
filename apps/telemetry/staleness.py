"""Says which of a device's latest values no longer describe it, so that an app can grey them out."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from apps.telemetry import catalogue

MAX_AGE = timedelta(minutes=65)  # two of an idle pump's reporting intervals, and a margin
STATE_VARIABLES = ("STATUS", "IRMS_R")  # A packet with one of these shows whether the pump runs.
# These change the moment that the motor starts or stops. The water level takes hours to follow.
LOAD_VARIABLES = frozenset(
    name
    for name, entry in catalogue.ALL.items()
    if entry.segment in ("current", "power") or entry.unit in ("W", "var", "VA", "bar", "m³/h")
)
# Only a packet whose amount is incomplete has such a mark, so no later packet sets it back to 0.
AMOUNT_OF_MARK = {
    catalogue.WATER_UNKNOWN: catalogue.WATER_DELTA,
    **{f"{energy}_PARTIAL": f"{energy}_DELTA" for energy in catalogue.ENERGIES},
}


def needed_to_judge(variables: Collection[str]) -> set[str]:
    """The other variables whose entries `find_stale` reads."""
    return {*STATE_VARIABLES, *(amount for mark, amount in AMOUNT_OF_MARK.items() if mark in variables)}


def find_stale(entries: Mapping[str, Sequence[float]], is_running: bool | None, now: datetime) -> set[str]:
    """Each entry begins with a time and a value. `is_running` is None for a device that has no known pump state."""
    oldest_fresh = (now - MAX_AGE).timestamp()
    state_time = max((entries[name][0] for name in STATE_VARIABLES if name in entries), default=0)
    stale = set()
    for name, (time, value, *_) in entries.items():
        is_of_other_state = is_running is not None and time < state_time and bool(value) != is_running
        if time < oldest_fresh or (is_of_other_state and name in LOAD_VARIABLES):
            stale.add(name)
    for mark, amount in AMOUNT_OF_MARK.items():
        if mark in entries and amount in entries and entries[mark][0] < entries[amount][0]:
            stale.add(mark)
    return stale
