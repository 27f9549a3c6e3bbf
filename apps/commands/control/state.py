"""What is wanted of a pump, and what it last reported.

`PumpState` is stored as JSON. So a new field needs a default, and a renamed field keeps its key with `field(name=...)`.
"""

from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from apps.rules.protections import Finding
from apps.rules.starts import Starts

MAX_REPORT_AGE = timedelta(minutes=65)  # two of an idle pump's reporting intervals, and a margin
TIMESTAMP_STEP = timedelta(seconds=1)  # Devices cut their time stamps to whole seconds.


class PumpSettings(msgspec.Struct, gc=False):
    kind: str
    is_active: bool
    time_zone: str
    rest_sec: int
    start_sec: int
    resume_after_power_cut: bool
    rules_may_start: bool
    failed_inputs: list[str]
    rated_amps: float | None
    spread_sec: int  # After a power cut, pumps resume at different seconds of one minute.

    @property
    def rest(self) -> timedelta:
        return timedelta(seconds=self.rest_sec)

    @property
    def starting_time(self) -> timedelta:
        return timedelta(seconds=self.start_sec)


class Ending(StrEnum):
    """Why a pump is off, as far as its packet shows."""

    THERMAL_RELAY = "thermal_relay"
    MOTOR_PROTECTION = "motor_protection"
    POWER_CUT = "power_cut"
    LOST_PHASE = "lost_phase"
    PANEL = "panel"


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Who asked for a command, and how."""

    author_id: int
    source: str
    trace_id: str


class StatusReport(msgspec.Struct, omit_defaults=True, gc=False):
    """The newest packet that had information on whether the pump runs."""

    is_running: bool | None
    made: datetime  # when the device made the packet
    received: datetime
    ending: Ending = Ending.PANEL
    has_lost_supply: bool = False
    is_switch: bool = False  # It shows that the pump has just started or stopped, which is still to be announced.


class SupplyFaults(msgspec.Struct, omit_defaults=True, gc=False):
    """The faults in the newest packet that refuse a start."""

    made: datetime
    missing_phases: list[str] = []
    tripped_relays: list[str] = []
    protections: list[Finding] = []


class Turn(msgspec.Struct, frozen=True, gc=False):
    """Whom a run is for, from a start that named a person or a field until the next such start."""

    id: int  # of that start
    trace_id: str
    user_id: int | None
    field: str
    since: datetime


class Run(msgspec.Struct, omit_defaults=True):
    started_by: int | None = None  # None for a start at the control panel
    ends_at: datetime | None = None
    end_origin: Origin | None = None
    has_run: bool = False  # A packet has shown the pump running.
    cut_at: datetime | None = None  # when a loss of supply interrupted the run
    may_resume: bool = False
    is_resuming: bool = False
    resumes: int = 0
    turn: Turn | None = None
    limit_at: datetime | None = None  # when the turn's credit runs out. Unlike `ends_at`, a payment can put it off.

    @property
    def stops_at(self) -> datetime | None:
        return min(filter(None, [self.ends_at, self.limit_at]), default=None)

    @property
    def for_user(self) -> int | None:
        return self.turn.user_id if self.turn else None

    @property
    def holder(self) -> int | None:
        """Whom the run is for, or else who started it or gave it its end."""
        if self.for_user:
            return self.for_user
        if self.started_by is None and self.end_origin:
            return self.end_origin.author_id
        return self.started_by

    def is_taken_over_by(self, user_id: int | None) -> bool:
        return bool(user_id) and self.holder not in (None, user_id)


class Start(msgspec.Struct, omit_defaults=True):
    """The last start command that may have reached the device."""

    command_id: int
    sent_at: datetime
    answered_at: datetime | None = None  # when its call ended, with or without an answer
    is_confirmed: bool = False  # A packet that was made after `sent_at` shows the pump running.
    is_followed: bool = False  # A packet that arrived after `sent_at`, whenever it was made, shows the pump running.
    is_watched: bool = True  # `Command.followed` is still to be recorded.
    is_overtaken: bool = False  # A stop has been requested since.


class BeforeStart(msgspec.Struct):
    """What to restore if the device refuses the start that is in flight."""

    run: Run | None
    start: Start | None


class Stop(msgspec.Struct, omit_defaults=True):
    """A pending stop. Its command is repeated until the stop is settled, that is, until the pump is known to be off."""

    origin: Origin
    since: datetime  # the time of the newest request
    first_since: datetime  # the time of the oldest request
    protections: list[int] = []  # the ids of the rule groups that requested it
    has_new_report: bool = False  # A packet has arrived since the request.
    sent_at: datetime | None = None  # when it may first have reached the device
    answered_at: datetime | None = None
    is_acked: bool = False
    is_settled: bool = False  # The device acknowledged it while the pump was known to be off.
    repeats: int = 0  # how often it was repeated because a minute had passed
    extra_repeats: int = 0  # how often it was repeated because a packet showed the pump running
    repeat_at: datetime | None = None  # when the next extra repeat is due
    wants_report: bool = True
    notified_undelivered: bool = msgspec.field(default=False, name="told_undelivered")
    notified_not_followed: bool = msgspec.field(default=False, name="told_not_followed")


class PendingFault(msgspec.Struct):
    """A protection that a live packet found true, and that has not been acted on."""

    finding: Finding
    trace_id: str
    received: datetime
    was_running: bool


class PumpState(msgspec.Struct, omit_defaults=True):
    # What is wanted
    run: Run | None = None
    stop: Stop | None = None
    last_stop_request: datetime | None = None
    report_at: datetime | None = None  # when to send a `report` command, which asks for a packet

    # What was sent
    start: Start | None = None
    undo: BeforeStart | None = None  # while a start is in flight
    stopped_at: datetime | None = None  # The pump's rest time counts from here.

    # What the device reported
    report: StatusReport | None = None
    last_packet_at: datetime | None = msgspec.field(default=None, name="heard_at")  # the newest processed arrival
    swapped_at: datetime | None = None  # Before this time, the device may have been on a test bench.
    # Since `report`, a packet that came out of order has shown the pump running.
    may_be_running: bool = msgspec.field(default=False, name="is_in_doubt")
    starts: Starts = msgspec.field(default_factory=Starts)
    phases: list[str] = []  # the phases that this device has ever reported as present
    supply: SupplyFaults | None = None
    supply_good_since: datetime | None = None

    # Protections
    faults: list[PendingFault] = []
    faults_wait_until: datetime | None = None  # A later packet of their upload may show them to be over.
    supply_stops: list[datetime] = []

    @property
    def turn(self) -> Turn | None:
        """The turn that is under way. It is over once a stop is requested, unless a later start has been sent."""
        is_stopping = self.stop and (not self.start or self.start.is_overtaken)
        return self.run.turn if self.run and not is_stopping else None

    def run_under_way(self, settings: PumpSettings) -> Run | None:
        """The run that a start would join, or None if the start would begin a new run."""
        if not self.run or self.run.cut_at or (self.stop and self.stop.sent_at) or self.was_last_off(settings):
            return None
        return self.run

    def was_last_off(self, settings: PumpSettings) -> bool:
        """Whether the last report, however old, shows the pump off, and no start can have taken effect since."""
        if not self.report or self.report.is_running is not False:
            return False
        if not self.start:
            return True
        if self.start.is_confirmed:
            return self.report.made >= self.start.sent_at
        made = self.report.made
        return made > self.start.sent_at + settings.starting_time and self.has_start_arrived_by(made)

    def has_start_arrived_by(self, time: datetime) -> bool:
        """Whether the last start had arrived by then, if it ever does. It may be on its way until its call ends."""
        return not self.start or (not self.undo and time > (self.start.answered_at or self.start.sent_at))

    def is_off(self, settings: PumpSettings, now: datetime) -> bool:
        return self.was_last_off(settings) and not self.may_be_running and self.reports_running(now) is False

    def reports_running(self, now: datetime) -> bool | None:
        """Whether the pump runs according to a recent report, or None if there is none."""
        if self.report and now - self.report.made <= MAX_REPORT_AGE:
            return self.report.is_running
        return None

    def rest_ends_at(self, settings: PumpSettings, now: datetime) -> datetime | None:
        """Return None unless the pump is resting."""
        if self.stopped_at and now < self.stopped_at + settings.rest:
            return self.stopped_at + settings.rest
        return None
