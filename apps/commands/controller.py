"""One pump with its open commands and lock-outs, in memory. `pumps.locked` loads these, and saves what they did."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from apps.accounts.models import SYSTEM_ID
from apps.commands import events
from apps.commands.control.decide import RESUME_WITHIN, Lock, Plan, Situation, decide
from apps.commands.control.state import Origin, Run, Settings, State
from apps.commands.models import BURN, REPORT, START, STOP, Command, Lockout, Reason, Source, Status
from apps.core.envelope import Cause, Context, Error
from apps.core.publishing import Event
from apps.core.retries import RetryPolicy

CALL_RETRIES = RetryPolicy(max_retries=None, wait_seconds=(2, 5, 10, 20, 40, 60))  # until the command expires
START_LIFETIME = timedelta(minutes=5)
REPORT_LIFETIME = timedelta(minutes=2)  # of one that Qapu asks for by itself
REQUESTED: dict[str, type[events.CommandEvent]] = {
    Source.API.value: events.ApiRequested,
    Source.ADMIN.value: events.ApiRequested,
    Source.AUTOMATION.value: events.AutomationRequested,
}


@dataclass
class Controller:
    station_id: int
    device_id: str
    settings: Settings
    state: State
    last_seen: datetime | None
    due_time: datetime | None
    call_time: datetime | None
    call_failures: int
    commands: list[Command] = field(default_factory=list)  # oldest first; also those that have ended since loading
    lockouts: list[Lockout] = field(default_factory=list)  # likewise

    # To be saved
    changed_commands: list[Command] = field(default_factory=list)
    changed_lockouts: list[Lockout] = field(default_factory=list)
    command_events: list[tuple[Command, events.CommandEvent]] = field(default_factory=list)
    other_events: list[Event] = field(default_factory=list)
    stops_followed: list[tuple[datetime, bool]] = field(default_factory=list)  # for all stops since that time
    starts_followed: list[tuple[int, bool]] = field(default_factory=list)  # by id
    wakes_sender: bool = False
    is_detached: bool = False  # in the middle of a swap, when nothing may be queued for its device

    # Commands

    def waiting(self, *names: str) -> list[Command]:
        queued = [command for command in self.commands if command.status == Status.QUEUED]
        return [command for command in queued if command.command_id in names] if names else queued

    @property
    def in_flight(self) -> Command | None:
        return next((command for command in self.commands if command.status == Status.SENT), None)

    def queue(self, command: Command, now: datetime) -> None:
        if command.command_id == STOP:
            self.finish_all(self.waiting(STOP), Status.SUPERSEDED, Reason.REPLACED)
        self.commands.append(command)
        self.announce(REQUESTED.get(command.source, events.SystemRequested), command)
        self.call_now(now)

    def finish_all(self, commands: list[Command], status: Status, reason: Reason) -> None:
        for command in commands:
            self.finish(command, status, reason)

    def finish(self, command: Command, status: Status, reason: Reason | None = None) -> None:
        command.status, command.reason = status, reason.value if reason else ""
        self.changed_commands.append(command)
        if command.command_id == BURN and status not in (Status.ACKED, Status.UNCONFIRMED):
            self.clear_all(Lockout.Kind.BURN)
        if status == Status.ACKED:
            self.announce(events.Acked, command)
        elif reason and status != Status.SUPERSEDED:
            self.announce(events.Failed, command, Error(reason.value, str(reason.label), retryable=False))

    def announce(
        self, event_type: type[events.CommandEvent], command: Command, error: Error | None = None, reason: str = ""
    ) -> None:
        event = event_type(
            command.cause,
            error,
            command_id=command.pk,
            command=command.command_id,
            source=command.source,
            status=command.status,
            reason=reason or command.reason,
            parameters=command.parameters,
            author_id=command.author_id,
        )
        self.command_events.append((command, event))

    def call_now(self, now: datetime) -> None:
        if self.waiting():
            self.call_time, self.call_failures, self.wakes_sender = now, 0, True

    def call_later(self, now: datetime) -> None:
        self.call_failures += 1
        self.call_time = now + CALL_RETRIES.wait_after(self.call_failures)

    def cancel_starts(self, reason: Reason, status: Status = Status.SUPERSEDED) -> None:
        self.finish_all(self.waiting(START), status, reason)

    # Lock-outs

    @property
    def open_lockouts(self) -> list[Lockout]:
        return [lockout for lockout in self.lockouts if not lockout.clear_time]

    def lock_out(
        self,
        kind: Lockout.Kind,
        note: str = "",
        by: int = SYSTEM_ID,
        trace_id: str = "",
        *,
        clears_itself: bool = False,
    ) -> Lockout:
        """Every maintenance lock is one of its own. Of any other kind, one at a time is enough."""
        same = next((each for each in self.open_lockouts if each.kind == kind != Lockout.Kind.MAINTENANCE), None)
        if same and (clears_itself or not same.clears_itself):
            return same
        lockout = same or Lockout(station_id=self.station_id, kind=kind, created_by_id=by)
        lockout.note, lockout.clears_itself = note[:200], clears_itself
        if not same:
            self.lockouts.append(lockout)
        self.changed_lockouts.append(lockout)
        self.other_events.append(events.LockedOut(self.cause(trace_id), kind=kind.value, note=lockout.note, by=by))
        return lockout

    def clear(self, lockout: Lockout, by: int = SYSTEM_ID) -> None:
        event = events.Cleared(self.cause(), kind=lockout.kind, by=by)
        lockout.clear_time, lockout.cleared_by_id = event.produced_at, by
        self.changed_lockouts.append(lockout)
        self.other_events.append(event)

    def clear_all(self, kind: Lockout.Kind, by: int = SYSTEM_ID) -> None:
        for lockout in self.open_lockouts:
            if lockout.kind == kind:
                self.clear(lockout, by)

    def cause(self, trace_id: str = "") -> Cause:
        return Cause(Context(self.device_id), trace_id) if trace_id else Cause.of_device(self.device_id)

    # Deciding

    def reconcile(self, now: datetime) -> None:
        """Do what the pump's state makes due."""
        if self.is_detached:
            return
        self._expire_commands(now)
        plan = decide(self.state, self.settings, self._situation(), now)
        self._apply_lockouts(plan)
        self._apply_commands(plan, now)
        self._apply_notices(plan)
        if not (waiting := self.waiting()):
            self.call_time, self.call_failures = None, 0
        deadlines = [plan.due_time, *(command.expire_time for command in waiting)]
        self.due_time = min(filter(None, deadlines), default=None)

    def _expire_commands(self, now: datetime) -> None:
        for command in self.waiting():
            if command.expire_time and command.expire_time <= now:
                if command.sends:
                    self.finish(command, Status.UNCONFIRMED, Reason.NO_ANSWER)
                else:
                    self.finish(command, Status.EXPIRED, Reason(command.reason or Reason.UNREACHABLE))

    def _situation(self) -> Situation:
        in_flight, heard_at = self.in_flight, self.state.heard_at
        calling = in_flight.command_id if in_flight else None
        return Situation(
            has_stop_command=calling == STOP or bool(self.waiting(STOP)),
            has_start_in_flight=calling == START,
            waiting_ends=[start.end_time for start in self.waiting(START)],
            has_supply_lockout=any(lockout.clears_itself for lockout in self.open_lockouts),
            needs_person=any(not lockout.clears_itself for lockout in self.open_lockouts),
            has_unread_packets=bool(heard_at and self.last_seen and self.last_seen > heard_at),
        )

    def _apply_lockouts(self, plan: Plan) -> None:
        for lock in plan.locks:
            self._lock_out_for(lock)
        for lockout in self.open_lockouts if plan.clears_supply_lockout else ():
            if lockout.clears_itself:
                self.clear(lockout)

    def _lock_out_for(self, lock: Lock) -> None:
        fault = lock.fault
        self.lock_out(Lockout.Kind.ALARM, fault.finding.name, trace_id=fault.trace_id, clears_itself=lock.clears_itself)

    def _apply_commands(self, plan: Plan, now: datetime) -> None:
        if plan.settled or not self.state.stop:
            self.finish_all(
                self.waiting(STOP), Status.SUPERSEDED, Reason.PUMP_STANDS if plan.settled else Reason.REPLACED
            )
        if plan.cancels_starts:
            self.cancel_starts(Reason.REPLACED)
        run = self.state.run
        if not (run and run.is_resuming and run.may_resume and self.settings.resume_after_power_cut):
            resumes = [start for start in self.waiting(START) if start.source == Source.SYSTEM]
            self.finish_all(resumes, Status.SUPERSEDED, Reason.WITHDRAWN)
        if plan.stop:
            self.queue(self._command(STOP, plan.stop, now), now)
        if plan.resume:
            self.queue(self._resume_command(plan.resume, now), now)
        if plan.report and self.settings.is_active and not self.waiting(REPORT):
            report = self._command(REPORT, Origin(SYSTEM_ID, Source.SYSTEM, self.cause().trace_id), now)
            report.expire_time = now + REPORT_LIFETIME
            self.queue(report, now)

    def _command(self, name: str, origin: Origin, now: datetime) -> Command:
        return Command(
            device_id=self.device_id,
            command_id=name,
            source=origin.source,
            author_id=origin.author_id,
            requested_by_id=origin.author_id if origin.source in (Source.API, Source.ADMIN) else SYSTEM_ID,
            trace_id=origin.trace_id,
            create_time=now,
            wanted_time=now,
        )

    def _resume_command(self, run: Run, now: datetime) -> Command:
        assert run.cut_at
        assert run.ends_at
        start = self._command(START, Origin(SYSTEM_ID, Source.SYSTEM, self.cause().trace_id), now)
        start.expire_time = min(now + START_LIFETIME, run.ends_at, run.cut_at + RESUME_WITHIN)
        return start

    def _apply_notices(self, plan: Plan) -> None:
        if plan.settled:
            self.stops_followed.append((plan.settled.first_since, True))
        if plan.not_followed:
            self.stops_followed.append((plan.not_followed.first_since, False))
            self._announce_overdue(STOP, Reason.NOT_FOLLOWED, since=plan.not_followed.first_since)
        if plan.undelivered:
            reason = next((stop.reason for stop in self.waiting(STOP) if stop.reason), Reason.UNREACHABLE)
            self._announce_overdue(STOP, Reason(reason), since=plan.undelivered.first_since)
        if plan.start_followed is not None and self.state.start:
            self.starts_followed.append((self.state.start.command_id, plan.start_followed))
            if not plan.start_followed:
                self._announce_overdue(START, Reason.NOT_FOLLOWED, command_id=self.state.start.command_id)
        if fault := plan.unannounced:
            self.other_events.append(events.Protected(self.cause(fault.trace_id), group_name=fault.finding.name))
        if plan.ended:
            run, ending = plan.ended
            will_resume = bool(run.cut_at and run.may_resume and self.settings.resume_after_power_cut)
            event = events.RunEnded(
                self.cause(), ending=ending.value, started_by=run.started_by, will_resume=will_resume
            )
            self.other_events.append(event)

    def _announce_overdue(
        self, name: str, reason: Reason, since: datetime | None = None, command_id: int | None = None
    ) -> None:
        """For the start with this id, or for the first stop since that time."""
        stored = Command.objects.filter(device=self.device_id, command=name).order_by("id")
        found = stored.filter(pk=command_id) if command_id else stored.filter(create_time__gte=since)
        if command := found.first() or next(iter(self.waiting(name)), None):
            self.announce(events.Overdue, command, reason=reason.value)
