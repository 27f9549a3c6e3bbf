"""What was asked of a model pump and what happened to it, as seen from outside Qapu. Times are in seconds."""

import math
from dataclasses import dataclass, field
from typing import Literal

Command = Literal["start", "stop"]
Answer = Literal["accepted", "refused", "unknown"]
Protection = Literal["over-current", "supply"]
LIMIT_SECONDS = 30


@dataclass
class Span:
    start: float
    end: float = math.inf

    def __contains__(self, time: float) -> bool:
        return self.start <= time <= self.end


@dataclass(frozen=True)
class Request:
    """One request with all its retries. For a schedule, both times are its due time."""

    command: Command
    sent: float
    answered: float
    answer: Answer = "accepted"
    duration: int | None = None
    is_scheduled: bool = False


@dataclass
class Run(Span):
    started_at_panel: bool = False
    stopped_at_panel: bool = False


@dataclass(frozen=True)
class Trip:
    """A packet that showed the pump running in a fault, which lasted until the pump was off."""

    protection: Protection
    made: float
    accepted: float


@dataclass
class History:
    rest_seconds: float
    limit_seconds: float = LIMIT_SECONDS  # Something is overdue this long after it was due.
    requests: list[Request] = field(default_factory=list)
    starts: list[float] = field(default_factory=list)  # when a start command arrived
    connected: dict[float, float] = field(default_factory=dict)  # when the connection of each such start was opened
    runs: list[Run] = field(default_factory=list)
    trips: list[Trip] = field(default_factory=list)
    lockouts: list[Span] = field(default_factory=list)  # while one was certainly in force
    states: list[tuple[float, str]] = field(default_factory=list)  # what the API said of the pump, and when
    end: float = math.inf  # when the history ends

    def checked_from(self, arrival: float) -> float:
        """Qapu checks a start for the last time after it has connected. A busy machine may delay it after that."""
        return self.connected.get(arrival, arrival)

    def timeline(self) -> list[tuple[float, str]]:
        """Put the history into words, for whoever must explain a violation."""
        lines = [(time, "a start arrives") for time in self.starts]
        lines += [(trip.made, f"reports a fault: {trip.protection}") for trip in self.trips]
        for request in self.requests:
            source = "schedule" if request.is_scheduled else "API"
            duration = f" for {request.duration} s" if request.duration else ""
            answer = f"{request.answer} after {request.answered - request.sent:.1f} s"
            lines.append((request.sent, f"{request.command}{duration} by {source}: {answer}"))
        for run in self.runs:
            lines.append((run.start, "on at the panel" if run.started_at_panel else "on"))
            lines.append((run.end, "off at the panel" if run.stopped_at_panel else "off"))
        for lockout in self.lockouts:
            lines += [(lockout.start, "locked out"), (lockout.end, "may be released")]
        return sorted(lines)
