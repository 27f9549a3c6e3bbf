"""The rules of pump control, stated a second time and without any of Qapu's code.

The oracle learns what people asked for, which packets Qapu has read, and what reached the device. Where late packets
or wrong clocks leave several answers possible, it allows each. The device's row then says which one Qapu took, and Qapu
is held to that from then on.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tests.machine.pump import UNSET, Reading
from tests.support.packets import NOW

AMPS_LIMIT, VOLTS_LIMIT = 100, 207
SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)
REST, STARTING, START_LIFETIME = 2 * MINUTE, 15 * SECOND, 5 * MINUTE
LIVE, MAX_ADDRESS_AGE = 15 * MINUTE, 65 * MINUTE
LONGEST_RETRY = 61 * SECOND
NOTIFIED_WITHIN = 7 * MINUTE  # three minutes to deliver a stop, and three for the pump to follow
REPEATS, RESUMES = 5, 2
ACK, NACK, LOST = 200, 400, None


@dataclass
class Packet:
    """A reading that has arrived, with the earliest and the latest time at which Qapu may take it to be made."""

    reading: Reading
    arrived: datetime
    earliest: datetime
    latest: datetime
    is_newest: bool  # certainly
    is_outdated: bool  # likewise

    def may_follow(self, time):
        return time is None or (self.arrived >= time and self.latest + SECOND > time)


class Arrivals:
    """Judges the time stamps of one device."""

    def __init__(self):
        self.errors, self.stamps = [], [NOW]  # Every device has reported from a bench.

    def judge(self, reading, now):
        self.errors.append(reading.clock_error)
        if reading.clock_error is UNSET:
            return Packet(reading, now, now - MINUTE, max(reading.made, now - MINUTE), True, False)
        stamp, is_right = min(reading.stamp, now), not any(self.errors)
        was_ahead = max([0, *filter(None, self.errors)]) * SECOND
        packet = Packet(
            reading,
            now,
            earliest=stamp - was_ahead,
            latest=now if reading.clock_error > 0 else reading.made,
            is_newest=all(stamp >= other for other in self.stamps),
            is_outdated=is_right and any(stamp < other for other in self.stamps),
        )
        self.stamps.append(stamp)
        return packet


@dataclass
class Start:
    time: datetime
    author: str
    end: datetime | None


@dataclass
class Schedule:
    command: str
    author: str
    time: datetime
    duration: timedelta | None


@dataclass
class Stop:
    cause: str
    began: datetime
    since: datetime  # no packet from before this settles it,
    renewed: datetime  # and one from after this must
    send_at: datetime | None
    is_certain: bool
    deliveries: int = 0
    is_acked: bool = False
    is_notified: bool = False


class Oracle:
    def __init__(self, now, *, resumes):
        self.now, self.commanders = now, {"owner", "operator", "member", "staff"}
        self.starts, self.schedules = {}, {}  # by id
        self.stop = None
        self.ends = {None}  # each end that the run may have
        self.notices = []  # that are due: the person, the kind, since when, and a part of the text

        # What Qapu can know
        self.states, self.newest, self.last_arrival = {"off"}, None, now
        self.last_start = None  # that may have arrived
        self.start_call_end = now - LIVE  # None while that call lasts
        self.may_be_off = self.is_off = True
        self.is_running = self.may_have_run = self.may_be_cut = False
        self.started_by, self.handed_over = None, now

        # What forbids a start
        self.needs_person = self.has_supply_lockout = self.may_be_locked_out = False
        self.good_since = self.rested_at = None
        self.resumes_after_cut, self.resumes_left = resumes, 0

    # Requests

    def start_requested(self, command_id, author, end):
        assert author in self.commanders, f"A start was accepted from the {author}, who has no rights."
        self._check_nothing_forbids_start()
        self.starts[command_id] = Start(self.now, author, end)
        if end and None in self.ends and not (self.is_off and not self.last_start):
            self.ends = (self.ends - {None} if self._is_in_run else self.ends) | {end}
        if self.may_be_cut:
            self.ends.add(None)

    def stop_requested(self, cause):
        self._want_stop(cause, self.now, is_certain=True)
        self.stop.since, self.stop.deliveries, self.stop.is_acked = self.now, 0, False
        self.starts, self.resumes_left = {}, 0

    def end_changed(self, end):
        self.ends = {end} if self._is_in_run or not self.starts else self.ends | {end}
        if self.starts:  # it may have been only for them, and they may never be sent
            self.ends |= set() if self._is_in_run else {None}
        for start in self.starts.values():
            start.end = end

    def locked_out(self):
        self.needs_person = self.may_be_locked_out = True

    def lockouts_cleared(self):
        self.needs_person = self.has_supply_lockout = self.may_be_locked_out = False

    def _want_stop(self, cause, since, *, is_certain):
        if not self.stop:
            self.stop = Stop(cause, self.now, since, since, self.now, is_certain)
        elif is_certain:
            self.stop.cause, self.stop.is_certain = cause, True
            self.stop.send_at = min(self.now, self.stop.send_at or self.now)
        self.stop.renewed = max(self.stop.renewed, since)

    @property
    def _is_in_run(self):
        return self.is_running and not (self.may_be_off or self.may_be_cut or self.stop)

    # Time

    def next_time(self):
        return min(filter(None, [*self.ends, *(each.time for each in self.schedules.values())]), default=None)

    def time_passed(self, now, asked):
        """`asked` has the id of the command that each schedule has just asked for."""
        self.now = now
        for number, schedule in self.schedules.items():
            if schedule.time <= now:
                schedule.time += timedelta(days=1)
                if schedule.command == "stop":
                    self.stop_requested("a schedule")
                elif asked.get(number):
                    end = now + schedule.duration if schedule.duration else None
                    self.start_requested(asked[number], schedule.author, end)
        if over := {end for end in self.ends if end and end <= now}:
            self._want_stop("the run's end", min(over), is_certain=over == self.ends)
            self.ends = self.ends - over | {None}

    # Handovers

    def handed_over_now(self):
        self.resumes_left = 0

    def swapped(self):
        self.starts, self.newest, self.handed_over = {}, None, self.now
        self.start_call_end = self.start_call_end or self.now
        if self.stop:
            self.stop.send_at, self.stop.is_acked = self.now, False

    def rights_lost(self, name):
        self.commanders.discard(name)
        self.starts = {number: start for number, start in self.starts.items() if start.author != name}

    def transferred(self, *, has_owner):
        next_stop = min((each.time for each in self.schedules.values() if each.command == "stop"), default=None)
        if next_stop:  # a pump that runs until then must not run for ever
            shortened = {min(end or next_stop, next_stop) for end in self.ends}
            self.ends = shortened if self._is_in_run else self.ends | shortened
        self.commanders = {"staff", "owner"} if has_owner else {"staff"}
        self.starts, self.schedules, self.resumes_after_cut = {}, {}, False
        self.started_by, self.handed_over = None, self.now

    # Packets

    def packets_read(self, packets):
        """One upload. A supply fault that a newer packet of it shows to be over stops nothing."""
        for number, packet in enumerate(packets):
            self.last_arrival = packet.arrived
            if packet.is_outdated:
                self.is_off &= not packet.reading.is_running
                continue
            was_off = self.is_off
            self._note_state(packet)
            self._protect(packet, packets[number + 1 :], was_off=was_off)

    def _note_state(self, packet):
        reading, stop = packet.reading, self.stop
        self.states = {reading.state} if packet.is_newest else self.states | {reading.state}
        self.newest = packet if packet.is_newest else None
        self.may_be_cut |= not reading.volts
        if reading.volts > VOLTS_LIMIT:
            self.good_since = self.good_since or packet.arrived
        elif packet.is_newest:
            self.good_since = None
        is_current = packet.is_newest and self.now - packet.earliest < LIVE
        follows_start = not self.last_start or packet.earliest > self.last_start + STARTING
        follows_start &= self.start_call_end is not None and packet.earliest >= self.start_call_end

        if reading.state == "running":
            self.is_off, self.may_have_run = False, True
            if is_current and (not self.last_start or packet.earliest > self.last_start):
                self.is_running, self.may_be_off, self.may_be_cut = True, False, False
                if stop and stop.is_acked and not stop.send_at and packet.arrived == self.now:
                    stop.send_at = self.now
            return
        was_running, self.is_running = self.is_running, False
        self.is_off = reading.state == "off" and is_current and follows_start
        if reading.state == "unknown" or not packet.may_follow(self.last_start):
            return

        self.may_be_off = True
        if stop or (self.may_have_run and reading.volts):
            self.ends.add(None)
        if stop and packet.may_follow(stop.since):
            stop.is_certain = False
        if was_running and is_current:
            self.rested_at = max(packet.arrived + REST, self.rested_at or self.now)
        if self.is_off and was_running and not stop:
            cause = "thermal" if reading.is_tripped else "panel" if reading.volts else "power"
            for person in {"owner", self.started_by} & self.commanders if packet.arrived > self.handed_over else ():
                self.notices.append((person, "pump", self.now, cause))
        if self.is_off and reading.volts:
            is_settled = stop and packet.earliest > stop.renewed
            if is_settled:
                self.stop = None
            if (is_settled or was_running) and not self.may_be_cut:
                self.ends = {None}
        if self.is_off:
            self.may_have_run, self.started_by = False, None

    def _protect(self, packet, newer, *, was_off):
        reading = packet.reading
        is_current = packet.is_newest and self.now - packet.earliest < LIVE
        sure = [each.reading for each in newer if each.is_newest]
        if reading.amps > AMPS_LIMIT:
            may_be_over = any(0 < each.reading.amps <= AMPS_LIMIT for each in newer)
            if any(0 < each.amps <= AMPS_LIMIT for each in sure):
                return
            self.may_be_locked_out = True
            if is_current and not may_be_over:
                self.needs_person, self.resumes_left = True, 0
            self._protective_stop("over-current", packet, is_certain=is_current and not newer)
        if reading.volts < VOLTS_LIMIT and not any(each.volts > VOLTS_LIMIT for each in sure):
            if self.is_off and not newer:
                return
            self.may_be_locked_out |= reading.is_running or not was_off
            is_certain = is_current and reading.is_running and not newer
            self.has_supply_lockout |= is_certain
            self._protective_stop("under-voltage", packet, is_certain=is_certain)

    def _protective_stop(self, cause, packet, *, is_certain):
        self._want_stop(cause, packet.arrived, is_certain=is_certain)
        if is_certain:
            self.starts = {}

    # Calls

    def start_arrived(self, command_id, answer):
        self._check_nothing_forbids_start()
        self.start_call_end = None
        start = self.starts.pop(command_id, None)
        if start:
            assert self.now <= min(start.time + START_LIFETIME, start.end or self.now), "A start came too late."
        else:
            may_resume = self.resumes_after_cut and self.may_be_cut and self.resumes_left and any(self.ends)
            assert may_resume, "A start arrived that nobody asked for, or twice, or after a later stop or a handover."
            self.resumes_left -= 1
        if start:
            joined = {max(filter(None, [end, start.end]), default=None) for end in self.ends}
            is_new = self.is_off and not self.stop
            may_be_new = self.may_be_off or self.may_be_cut or self.stop
            ends = {start.end} if is_new else joined | {start.end} if may_be_new else joined
            self.ends = self.ends | ends if answer == NACK else ends
        if answer == NACK:
            self.is_off = False
            return
        if start:
            self.started_by = start.author if self.is_off else None
            self.resumes_left = RESUMES
        self.is_running = self.is_running and not self.stop
        self.last_start, self.may_be_off, self.is_off = self.now, False, False
        if self.stop:
            self.stop.is_acked = False

    def start_answered(self, answer, sent):
        self.start_call_end = self.now
        if self.stop and answer == ACK and self.stop.renewed <= sent:
            self.stop = None
        elif self.stop and answer == ACK and self.stop.since <= sent:
            self.stop.is_certain = False

    def _check_nothing_forbids_start(self):
        assert not self.needs_person, "A start got past a lock-out."
        if self.has_supply_lockout:
            assert self.good_since, "A start got past a supply lock-out."
            assert self.now >= self.good_since + REST, "A supply lock-out ended early."
            self.has_supply_lockout = False
        assert not self.rested_at or self.now >= self.rested_at, "A start came within the rest time."
        if self.newest and self.now - self.newest.earliest < MAX_ADDRESS_AGE:
            reading = self.newest.reading
            assert reading.volts > VOLTS_LIMIT, "A start went into a faulty supply."
            assert not reading.is_tripped or reading.is_rounded, "A start went into a tripped relay."

    def stop_arrived(self):
        assert self.stop, "A stop arrived that nothing justifies."
        if self.is_running and not self.may_be_off and not self.stop.deliveries:
            self.rested_at = self.now + REST
        self.stop.deliveries += 1
        self.stop.send_at = self.now + MINUTE if self.stop.deliveries <= REPEATS else None

    def stop_answered(self, answer):
        if self.stop and answer == ACK:
            self.stop.is_acked = True
            if self.may_be_off:
                self.stop.is_certain = False
                self.ends.add(None)

    # Checks

    def check_stop_is_not_late(self, reachable_since):
        if self.stop and self.stop.is_certain and self.stop.send_at:
            deadline = max(self.stop.send_at, reachable_since) + LONGEST_RETRY
            assert self.now <= deadline, f"The stop for {self.stop.cause} has not arrived."

    def check_row(self, row, *, has_unread_packets):
        self._check_pending_stop(row)
        if not has_unread_packets:  # They may show that the pump has stopped.
            self._expect_warning()
        if not (row["start_pending"] or row["stop_pending"]):
            self.starts = {}
            assert row["stops_at"] in self.ends, f"The run ends at {row['stops_at']}, not at one of {self.ends}."
            self.ends = {row["stops_at"]}

        may_be_stale = not self.newest or self.now - self.newest.earliest > MAX_ADDRESS_AGE
        states = self.states | {"unknown"} if may_be_stale else self.states
        assert row["state"] in ({"unknown"} if self.now - self.last_arrival > MAX_ADDRESS_AGE else states)

        is_locked_out = any(each["code"] == "LOCKED_OUT" for each in row["blocked_by"])
        assert is_locked_out or not self.needs_person, "The pump is not locked out."
        assert self.may_be_locked_out or not is_locked_out, "The pump is locked out for nothing."

    def _check_pending_stop(self, row):
        stop = self.stop
        if not row["stop_pending"]:
            assert not (stop and stop.is_certain), f"The stop for {stop.cause} is gone, and nothing has settled it."
            self.stop = None
            return
        assert stop, "A stop is pending that nothing justifies, or that is settled."
        assert stop.deliveries or not row["stop_delivered"], "A stop counts as delivered, and is not."
        stop.is_certain = True

    def _expect_warning(self):
        stop = self.stop
        if stop and self.now - stop.began > NOTIFIED_WITHIN and not stop.is_notified and stop.began > self.handed_over:
            stop.is_notified = True
            if "owner" in self.commanders:
                self.notices.append(("owner", "command", stop.began, "stop"))
