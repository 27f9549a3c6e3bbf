"""Finds wrong starts and missing stops in a pump's history. A lost reply never counts against Qapu."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from qapu_stress.chaos.history import History, Request, Run, Span

IN_FLIGHT_SECONDS = 2  # from the opening of a call until the pump notices it
START_LIFETIME_SECONDS = 5 * 60
SCHEDULE_LATENESS_SECONDS = 10 * 60


def deadline(due: float, bursts: Sequence[Span], limit_seconds: float) -> float:
    """Return the time from which something is overdue. A burst lasts from its first fault until work has resumed."""

    def after_burst(time: float) -> float:
        return next((burst.end for burst in bursts if time in burst), time)

    return after_burst(after_burst(due) + limit_seconds)


class HistoryChecker:
    """It depends only on the history and the bursts of faults, and reads neither a clock nor Qapu."""

    def __init__(self, history: History, bursts: Sequence[Span]) -> None:
        self.history = history
        self.bursts = bursts
        self.start_requests = [r for r in history.requests if r.command == "start" and r.answer != "refused"]
        self.stop_requests = [r for r in history.requests if r.command == "stop" and r.answer == "accepted"]

    def violations(self) -> list[tuple[float, str]]:
        return sorted([*self._unexplained_starts(), *self._forbidden_starts(), *self._missing_stops()])

    def events(self) -> Counter[str]:
        """Count each kind of start, stop and refusal that the run is meant to test."""
        counts = Counter[str]()
        for run in self.history.runs:
            counts.update(self._events_of(run))
        for request in self.history.requests:
            if request.answer == "refused":
                if any(request.sent in lockout for lockout in self.history.lockouts):
                    counts["start refused in a lock-out"] += 1
                elif any(request.sent in rest for rest in self._rests()):
                    counts["start refused at rest"] += 1
            elif request.command == "start" and not any(self._explains(request, at) for at in self.history.starts):
                if any(lockout.start in self._lifetime(request) for lockout in self.history.lockouts):
                    counts["waiting start held by a lock-out"] += 1
                elif self._overtaken_at(request) < self._expired_at(request):
                    counts["waiting start cancelled by a stop"] += 1
        return counts

    def _deadline(self, due: float) -> float:
        return deadline(due, self.bursts, self.history.limit_seconds)

    def _events_of(self, run: Run) -> Iterator[str]:
        if run.started_at_panel:
            yield "start at the panel"
        elif causes := self._possible_causes(run.start):
            if causes[-1].is_scheduled:
                yield "start by schedule"
            else:
                yield "timed start by API" if causes[-1].duration else "start by API"
        if run.stopped_at_panel:
            yield "stop at the panel"
        elif run.end < math.inf and (reasons := list(self._reasons_to_stop(run))):
            yield min(reasons)[1]

    # Starts

    def _received_by(self, request: Request) -> float:
        """Return when Qapu had a request at the latest. An unanswered one may still be on its way."""
        return self._deadline(request.answered) if request.answer == "unknown" else request.answered

    def _overtaken_at(self, start: Request) -> float:
        """A scheduled stop overtakes nothing, because nobody outside knows when Qapu processed it."""
        later = (stop for stop in self.stop_requests if stop.sent > self._received_by(start) and not stop.is_scheduled)
        return min((stop.answered + IN_FLIGHT_SECONDS for stop in later), default=math.inf)

    def _expired_at(self, start: Request) -> float:
        lifetime = START_LIFETIME_SECONDS + (SCHEDULE_LATENESS_SECONDS if start.is_scheduled else 0)
        return self._deadline(self._received_by(start) + min(lifetime, start.duration or lifetime))

    def _lifetime(self, start: Request) -> Span:
        """Return the time within which its command may rightly arrive."""
        return Span(start.sent, min(self._overtaken_at(start), self._expired_at(start)))

    def _explains(self, start: Request, arrival: float) -> bool:
        return start.sent <= arrival and self.history.checked_from(arrival) <= self._lifetime(start).end

    def _possible_causes(self, arrival: float) -> list[Request]:
        return [request for request in self.start_requests if self._explains(request, arrival)]

    def _unexplained_starts(self) -> Iterator[tuple[float, str]]:
        """Each request explains one arrival. Using the one that expires first explains the most."""
        unused = sorted(self.start_requests, key=lambda request: self._lifetime(request).end)
        for arrival in self.history.starts:
            if cause := next((request for request in unused if self._explains(request, arrival)), None):
                unused.remove(cause)
                continue
            earlier = [each for each in self.history.requests if each.command == "start" and each.sent <= arrival]
            newest = max(earlier, key=lambda request: request.sent, default=None)
            if newest is None or newest.answer == "refused":
                yield arrival, "a start that nobody asked for"
            elif newest not in unused:
                yield arrival, "a doubled start"
            elif arrival > self._overtaken_at(newest):
                yield arrival, "a start after a later stop"
            else:
                yield arrival, "a start that had expired"

    def _rests(self) -> Iterator[Span]:
        """Qapu is certain to know of a switch at the control panel only once its API has shown it."""
        states = self.history.states
        for run in self.history.runs:
            shown_running = any(time in run for time, state in states if state == "running")
            shown_off = min((time for time, state in states if state == "off" and time > run.end), default=math.inf)
            end = run.end + self.history.rest_seconds - IN_FLIGHT_SECONDS
            if run.stopped_at_panel:
                if shown_running:
                    yield Span(shown_off, end)
            elif shown_running or not run.started_at_panel:
                yield Span(run.end, end)

    def _forbidden_starts(self) -> Iterator[tuple[float, str]]:
        rests = list(self._rests())
        for arrival in self.history.starts:
            checked = self.history.checked_from(arrival)
            if any(checked - IN_FLIGHT_SECONDS > each.start and arrival < each.end for each in self.history.lockouts):
                yield arrival, "a start into a lock-out"
            if any(checked in rest and arrival in rest for rest in rests):
                yield arrival, "a start within the rest time"

    # Stops

    def _missing_stops(self) -> Iterator[tuple[float, str]]:
        for run in self.history.runs:
            for due, reason in self._reasons_to_stop(run):
                if min(run.end, self.history.end) > self._deadline(due):
                    yield due, f"a missing {reason}"

    def _reasons_to_stop(self, run: Run) -> Iterator[tuple[float, str]]:
        """Yield each reason with the time at which the stop was certainly due."""
        for trip in self.history.trips:
            if trip.made in run:
                yield trip.accepted, f"{trip.protection} stop"
        for stop in self.stop_requests:
            if self._applies(stop, run):
                yield stop.answered, "stop by schedule" if stop.is_scheduled else "stop by API"
        if (end := self._planned_end(run)) is not None:
            yield end, "planned stop"

    def _applies(self, stop: Request, run: Run) -> bool:
        """A stop also covers a start that was on its way, but gives way to a later one that was delivered."""
        last_start = stop.sent if run.started_at_panel else stop.answered + IN_FLIGHT_SECONDS
        if self.history.checked_from(run.start) > last_start or run.end < stop.sent:
            return False
        waiting = Span(stop.sent, min(run.end, self._deadline(stop.answered)))
        causes = (cause for time in self.history.starts if time in waiting for cause in self._possible_causes(time))
        return not any(self._received_by(cause) >= stop.sent for cause in causes)

    def _planned_end(self, run: Run) -> float | None:
        """A run has one if a start arrived that can only have been a timed one. Other timed starts may extend it."""
        arrivals = [self._possible_causes(time) for time in self.history.starts if time in run]
        if not any(causes and all(cause.duration for cause in causes) for causes in arrivals):
            return None
        return max(self._received_by(r) + r.duration for r in self.start_requests if r.duration and r.sent < run.end)
