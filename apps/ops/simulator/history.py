"""Plays a simulated device's past, and gives the packets that it would have sent."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.ops.simulator.physics import WeatherStat

RUNNING = "running"
RUNNING_STEP, IDLE_STEP = timedelta(minutes=10), timedelta(minutes=30)


class Phase(NamedTuple):
    """A time for which a pump ran, or a device had one of the simulator's faults."""

    state: str
    start: datetime
    end: datetime


def packets(model: WeatherStat, phases: Sequence[Phase], start: datetime, end: datetime) -> Iterator[bytes]:
    """As the firmware does, it reports at each change, and otherwise after a fixed time. Times are local."""
    changes = sorted({time for phase in phases for time in (phase.start, phase.end) if start < time < end})
    for number, (now, until) in enumerate(zip([start, *changes], [*changes, end], strict=True)):
        model.advance(now)
        states = {phase.state for phase in phases if phase.start <= now < phase.end}
        model.is_running, model.faults = RUNNING in states, states - {RUNNING}
        command = "Interrupt" if number else "Online"
        while now < until:
            yield model.encode(model.read_content(now, command))
            model.amounts.clear()
            command = "Timed"
            now += RUNNING_STEP if model.is_running else IDLE_STEP
