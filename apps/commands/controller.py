"""One pump with its unfinished commands and lock-outs, in memory. `pumps.read` loads it and `pumps.save` stores it."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Q

from apps.accounts.models import SYSTEM_ID
from apps.commands import events
from apps.commands.control.decide import RESUME_WITHIN, Decision, OpenItems, decide
from apps.commands.control.state import Origin, PumpSettings, PumpState, Turn
from apps.commands.models import BURN, BY_PERSON, REPORT, START, STOP, Command, Lockout, Reason, Source, Status
from apps.core.envelope import Cause, Context, Error
from apps.core.publishing import Event
from apps.core.retries import RetryPolicy
from apps.devices.models import DeviceKind

CALL_RETRIES = RetryPolicy(max_retries=None, wait_seconds=(2, 5, 10, 20, 40, 60))  # until the command expires
START_LIFETIME = timedelta(minutes=5)
REPORT_LIFETIME = timedelta(minutes=2)  # for a report that Qapu requests by itself
REQUEST_EVENTS: dict[str, type[events.CommandEvent]] = {
    Source.API.value: events.ApiRequested,
    Source.ADMIN.value: events.ApiRequested,
    Source.AUTOMATION.value: events.AutomationRequested,
}


@dataclass
class Controller:
    station_id: int
    device_id: str
    settings: PumpSettings
    state: PumpState
    last_seen: datetime | None
    due_time: datetime | None
    call_time: datetime | None
    call_failures: int
    clock_lag_sec: int = 0  # how far behind the device's clock is. It is loaded only while a command waits.
    # These two lists are oldest first, and keep the rows that have ended since they were loaded.
    commands: list[Command] = field(default_factory=list)
    lockouts: list[Lockout] = field(default_factory=list)

    # What `pumps.save` is to store
    changed_commands: list[Command] = field(default_factory=list)
    changed_lockouts: list[Lockout] = field(default_factory=list)
    command_events: list[tuple[Command, events.CommandEvent]] = field(default_factory=list)
    other_events: list[Event] = field(default_factory=list)
    stops_followed: list[tuple[datetime, bool]] = field(default_factory=list)  # for all stops since that time
    starts_followed: list[tuple[int, bool]] = field(default_factory=list)  # by command id
    wakes_sender: bool = False
    is_detached: bool = False  # During a swap, nothing may be queued for the device.
    limit_reason: Reason = Reason.NO_CREDIT  # what a turn's holder is told if its limit stops the pump

    def __post_init__(self) -> None:
        self._announced_turn = self._turn_and_plan()

    @property
    def is_weather_station(self) -> bool:
        return self.settings.kind == DeviceKind.WEATHER_STATION

    @property
    def has_unprocessed_packets(self) -> bool:
        return bool(self.last_seen and self.state.last_packet_at and self.last_seen > self.state.last_packet_at)

    # Commands

    def waiting(self, *names: str) -> list[Command]:
        queued = [command for command in self.commands if command.status == Status.QUEUED]
        return [command for command in queued if command.command_id in names] if names else queued

    @property
    def in_flight(self) -> Command | None:
        return next((command for command in self.commands if command.status == Status.SENT), None)

    def queue(self, command: Command, now: datetime) -> None:
        """`pumps.save` inserts the command and wakes the sender's process, at `Sender.run` in sender.py."""
        if command.command_id == STOP:
            self.finish_all(self.waiting(STOP), Status.SUPERSEDED, Reason.REPLACED)
        self.commands.append(command)
        self.add_event(REQUEST_EVENTS.get(command.source, events.SystemRequested), command)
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
            self.add_event(events.Acked, command)
        elif reason and status != Status.SUPERSEDED:
            self.add_event(events.Failed, command, reason.as_error())

    def add_event(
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
            self.call_time, self.call_failures = now, 0
            self.wakes_sender = True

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
        self, kind: Lockout.Kind, note: str = "", *, by: int = SYSTEM_ID, trace_id: str = "", auto_clear: bool = False
    ) -> Lockout:
        """Each request for maintenance gets its own lock-out. Of any other kind, one at a time is enough."""
        lockout = next((each for each in self.open_lockouts if each.kind == kind), None)
        if not lockout or kind == Lockout.Kind.MAINTENANCE:
            lockout = Lockout(station_id=self.station_id, kind=kind, created_by_id=by)
            self.lockouts.append(lockout)
        elif auto_clear or not lockout.clears_itself:
            return lockout
        lockout.note, lockout.clears_itself = note[:200], auto_clear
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
        """Queue the commands, and add the lock-outs and events, that `decide` finds due."""
        if self.is_detached:
            return
        self._expire_commands(now)
        decision = decide(self.state, self.settings, self._open_items(), now)
        self._apply_lockouts(decision)
        self._apply_commands(decision, now)
        self._apply_events(decision)
        self._apply_turn_events(decision)
        if not (waiting := self.waiting()):
            self.call_time, self.call_failures = None, 0
        deadlines = [decision.due_time, *(command.expire_time for command in waiting)]
        self.due_time = min(filter(None, deadlines), default=None)

    def _expire_commands(self, now: datetime) -> None:
        for command in self.waiting():
            if command.expire_time and command.expire_time <= now:
                if command.sends:
                    self.finish(command, Status.UNCONFIRMED, Reason.NO_ANSWER)
                else:
                    self.finish(command, Status.EXPIRED, Reason(command.reason or Reason.UNREACHABLE))

    def _open_items(self) -> OpenItems:
        in_flight = self.in_flight
        calling = in_flight.command_id if in_flight else None
        return OpenItems(
            has_stop_command=calling == STOP or bool(self.waiting(STOP)),
            has_start_in_flight=calling == START,
            waiting_ends=[start.end_time for start in self.waiting(START)],
            has_supply_lockout=any(lockout.clears_itself for lockout in self.open_lockouts),
            has_other_lockout=any(not lockout.clears_itself for lockout in self.open_lockouts),
            has_unprocessed_packets=self.has_unprocessed_packets,
        )

    def _apply_lockouts(self, decision: Decision) -> None:
        for new in decision.lockouts:
            note, trace_id = new.fault.finding.name, new.fault.trace_id
            self.lock_out(Lockout.Kind.ALARM, note, trace_id=trace_id, auto_clear=new.clears_itself)
        if decision.clears_supply_lockout:
            for lockout in self.open_lockouts:
                if lockout.clears_itself:
                    self.clear(lockout)

    def _apply_commands(self, decision: Decision, now: datetime) -> None:
        if decision.settled or not self.state.stop:
            reason = Reason.PUMP_OFF if decision.settled else Reason.REPLACED
            self.finish_all(self.waiting(STOP), Status.SUPERSEDED, reason)
        if decision.cancels_starts:
            self.cancel_starts(Reason.REPLACED)
        run = self.state.run
        if not (run and run.is_resuming and run.may_resume and self.settings.resume_after_power_cut):
            resumes = [start for start in self.waiting(START) if start.source == Source.SYSTEM]
            self.finish_all(resumes, Status.SUPERSEDED, Reason.WITHDRAWN)
        if decision.stop:
            self._queue_new(STOP, now, origin=decision.stop)
        if run := decision.resume:
            assert run.cut_at
            assert run.ends_at
            expire_time = min(now + START_LIFETIME, run.ends_at, run.cut_at + RESUME_WITHIN)
            resume = self._queue_new(START, now, expire_time=expire_time)
            if run.turn:
                resume.for_user_id, resume.field = run.turn.user_id, run.turn.field
        if decision.report and self.settings.is_active and not self.waiting(REPORT):
            self._queue_new(REPORT, now, expire_time=now + REPORT_LIFETIME)

    def _queue_new(
        self, name: str, now: datetime, *, origin: Origin | None = None, expire_time: datetime | None = None
    ) -> Command:
        origin = origin or Origin(SYSTEM_ID, Source.SYSTEM, self.cause().trace_id)
        command = Command(
            device_id=self.device_id,
            command_id=name,
            source=origin.source,
            author_id=origin.author_id,
            requested_by_id=origin.author_id if origin.source in BY_PERSON else SYSTEM_ID,
            trace_id=origin.trace_id,
            create_time=now,
            wanted_time=now,
            expire_time=expire_time,
        )
        self.queue(command, now)
        return command

    def _apply_events(self, decision: Decision) -> None:
        if decision.settled:
            self.stops_followed.append((decision.settled.first_since, True))
        if decision.not_followed:
            self.stops_followed.append((decision.not_followed.first_since, False))
            self._add_overdue_event(STOP, Reason.NOT_FOLLOWED, Q(create_time__gte=decision.not_followed.first_since))
        if decision.undelivered:
            reason = next((stop.reason for stop in self.waiting(STOP) if stop.reason), Reason.UNREACHABLE)
            self._add_overdue_event(STOP, Reason(reason), Q(create_time__gte=decision.undelivered.first_since))
        if decision.start_followed is not None and self.state.start:
            self.starts_followed.append((self.state.start.command_id, decision.start_followed))
            if not decision.start_followed:
                self._add_overdue_event(START, Reason.NOT_FOLLOWED, Q(pk=self.state.start.command_id))
        if fault := decision.unannounced:
            self.other_events.append(events.Protected(self.cause(fault.trace_id), group_name=fault.finding.name))
        if decision.ended:
            run, ending = decision.ended
            will_resume = bool(run.cut_at and run.may_resume and self.settings.resume_after_power_cut)
            ended = events.RunEnded(
                self.cause(), ending=ending.value, started_by=run.started_by, will_resume=will_resume
            )
            ended.for_user = run.for_user
            self.other_events.append(ended)
        if (switched := decision.switched) and (report := self.state.report):
            self.other_events.append(
                events.Switched(
                    self.cause(),
                    is_running=bool(report.is_running),
                    time=report.made,
                    started_by=switched.started_by,
                    for_user=switched.for_user,
                )
            )

    def _apply_turn_events(self, decision: Decision) -> None:
        if decision.limited and (holder := decision.limited.holder):
            reason = self.limit_reason.value
            self.other_events.append(events.TurnStopped(self.cause(), user=holder, by=SYSTEM_ID, reason=reason))
        before, self._announced_turn = self._announced_turn, self._turn_and_plan()
        if before != self._announced_turn:
            users = {each[0].user_id for each in (before, self._announced_turn) if each}
            self.other_events += [events.TurnChanged(self.cause(), user=user) for user in users if user]

    def _turn_and_plan(self) -> tuple[Turn, datetime | None, datetime | None] | None:
        run, turn = self.state.run, self.state.turn
        return (turn, run.ends_at, run.cut_at) if run and turn else None

    def _add_overdue_event(self, name: str, reason: Reason, condition: Q) -> None:
        """The event is about the first stored command that meets the condition, or else the first that is queued."""
        stored = Command.objects.filter(condition, device=self.device_id, command=name).order_by("id")
        if command := stored.first() or next(iter(self.waiting(name)), None):
            self.add_event(events.Overdue, command, reason=reason.value)
