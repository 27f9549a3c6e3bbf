"""What has happened to the demo's devices in the month before it starts."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from apps.ops.simulator import physics
from apps.ops.simulator.history import RUNNING, Phase

DAYS = 30
PAST_FAULTS = {3: "over_voltage", 9: "frost", 12: "lost_phase", 20: "dry_running"}  # by days ago, for an hour at night
POWER_CUT_DAYS_AGO = 6
LASTING_FAULTS = {3: "weak_signal", 4: "worn_pump"}  # by the well's number
LASTING_FOR = timedelta(days=8)


def phases(model: physics.WeatherStat, end: datetime) -> list[Phase]:
    """`end` is the local time at which the history ends."""
    found = []
    if model.number % 2:
        found += [Phase(fault, _at(end, ago, 2), _at(end, ago, 3)) for ago, fault in PAST_FAULTS.items()]
    if not isinstance(model, physics.Pump):
        return [*found, Phase("rain", end - timedelta(hours=8), end - timedelta(hours=4))]
    if fault := LASTING_FAULTS.get(model.number):
        found.append(Phase(fault, end - LASTING_FOR, end))
    return [*found, _power_cut(end), *runs(model.number, end)]


def runs(well: int, end: datetime) -> Iterator[Phase]:
    """Each well runs for six hours a night, and each starts a few minutes after the one before."""
    cut = _power_cut(end)
    for days_ago in range(DAYS, 0, -1):
        start = _at(end, days_ago, 22) + timedelta(minutes=7 * well)
        stop = min(start + timedelta(hours=6), end - timedelta(minutes=1))
        if start < stop:
            yield Phase(RUNNING, start, cut.start if start < cut.start < stop else stop)


def start_of(end: datetime) -> datetime:
    return _at(end, DAYS, 0)


def _power_cut(end: datetime) -> Phase:
    return Phase("power_cut", _at(end, POWER_CUT_DAYS_AGO, 1.25), _at(end, POWER_CUT_DAYS_AGO, 2.75))


def _at(end: datetime, days_ago: int, hour: float) -> datetime:
    return end.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=-days_ago, hours=hour)
