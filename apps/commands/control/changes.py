"""Records in a pump's state what happens to it. `decide.decide` then says which commands are due."""

from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from apps.commands.control import state
from apps.commands.control.state import Ending, Origin, PendingFault, PumpSettings, PumpState, Run, Stop
from apps.rules.protections import Finding
from apps.rules.timeliness import TRAVEL_SECONDS
from apps.telemetry.motor import Motor

MAX_REPEATS = 5
REPEAT_AFTER = timedelta(minutes=1)
REPORT_AFTER_STOP = timedelta(seconds=10)  # A pump that stops sends a packet by itself before then.
SLOW_CLOCK = timedelta(seconds=TRAVEL_SECONDS)  # A clock that is this far behind cannot be told from a slow network.
LONGEST_UPLOAD = timedelta(seconds=30)  # A fault waits this long for the newer packets of its upload.


class Packet(msgspec.Struct, gc=False):
    trace_id: str
    made: datetime
    received: datetime
    motor: Motor
    findings: list[Finding]
    is_live: bool = True
    is_in_order: bool = True
    is_start: bool = False
    ends_upload: bool = True


# Requests


def request_stop(pump: PumpState, origin: Origin, since: datetime, *, may_resume: bool = False) -> Stop:
    """A new request resets the repeats, but does not postpone the warning that no stop gets through."""
    stop = Stop(origin, since, first_since=since)
    if earlier := pump.stop:
        stop.since = max(since, earlier.since)
        stop.first_since = earlier.first_since
        stop.protections = earlier.protections
        stop.sent_at = earlier.sent_at
        stop.notified_undelivered = earlier.notified_undelivered
        stop.notified_not_followed = earlier.notified_not_followed
    pump.stop = stop
    if pump.start:
        pump.start.is_watched, pump.start.is_overtaken = False, True
    if not may_resume:
        cancel_resume(pump)
    return stop


def request_start(pump: PumpState, settings: PumpSettings, origin: Origin, end: datetime | None) -> None:
    """A run without an end takes the start's end at once, because the pump must stop then even if the start is lost."""
    run = pump.run_under_way(settings)
    if run and end and not run.ends_at:
        run.ends_at, run.end_origin = end, origin


def change_end(pump: PumpState, origin: Origin, end: datetime) -> None:
    for run in (pump.run, pump.undo.run if pump.undo else None):
        if run:
            run.ends_at, run.end_origin = end, origin


def cancel_resume(pump: PumpState) -> None:
    if pump.run:
        pump.run.may_resume = False


def end_after_start(
    pump: PumpState, settings: PumpSettings, end: datetime | None, for_user: int | None
) -> datetime | None:
    """An untimed start leaves a run's end as it is. A timed one shortens it only after a stop or for another's turn."""
    run = pump.run_under_way(settings)
    if end and run and (pump.stop or run.is_taken_over_by(for_user)):
        return end
    return max(filter(None, [end, run.ends_at if run else None]), default=None)


# Commands and their answers


def start_sent(
    pump: PumpState, settings: PumpSettings, start: state.Start, origin: Origin, end: datetime | None
) -> None:
    pump.undo = state.BeforeStart(replace(pump.run) if pump.run else None, pump.start)
    if run := pump.run_under_way(settings):
        start.is_followed = bool(pump.reports_running(start.sent_at))
    elif pump.run and pump.run.is_resuming and origin.source == "system":
        run = pump.run
        run.cut_at, run.is_resuming = None, False
    else:
        run = Run(started_by=origin.author_id, may_resume=True)
    if end and (pump.stop or not run.ends_at or end > run.ends_at):
        run.ends_at, run.end_origin = end, origin
    pump.run, pump.start = run, start
    if not start.is_followed:
        pump.starts.commanded = start.sent_at
    if pump.stop:  # Unless the device accepts this start, the stop must be sent again after it.
        pump.stop.is_acked, pump.stop.answered_at, pump.stop.protections = False, None, []


def begin_turn(run: Run, turn: state.Turn, origin: Origin, end: datetime | None) -> None:
    """Call this after `start_sent`. Nobody is to pay for the rest of the time that another asked for."""
    if end and run.is_taken_over_by(turn.user_id):
        run.ends_at, run.end_origin = end, origin
    run.turn = turn


def start_answered(pump: PumpState, now: datetime, *, is_accepted: bool | None) -> None:
    """`is_accepted` is None if no answer came."""
    if pump.start:
        pump.start.answered_at = now
    if is_accepted and pump.start and not pump.start.is_overtaken:
        pump.stop = None
    if is_accepted is False and pump.undo and not (pump.start and pump.start.is_confirmed):
        pump.run, pump.start = pump.undo.run, pump.undo.start
        pump.starts.commanded = None
        if pump.stop:
            cancel_resume(pump)
    pump.undo = None


def stop_sent(pump: PumpState, settings: PumpSettings, now: datetime) -> None:
    if pump.stop:
        pump.stop.sent_at = pump.stop.sent_at or now
        begin_rest(pump, settings, now)


def begin_rest(pump: PumpState, settings: PumpSettings, now: datetime) -> None:
    """A stop may have reached the device just now. That holds from when it is sent until its call has ended."""
    stop, report = pump.stop, pump.report
    has_run_since = stop and report and report.is_running and report.received > (stop.answered_at or now)
    is_repeat = stop and stop.is_acked and not has_run_since
    if not pump.is_off(settings, now) and not is_repeat:
        pump.stopped_at = now


def stop_answered(pump: PumpState, settings: PumpSettings, now: datetime, *, is_accepted: bool) -> None:
    if not (stop := pump.stop):
        return
    stop.answered_at, stop.repeat_at = now, None
    if is_accepted:
        stop.is_acked = True
        stop.is_settled = pump.is_off(settings, now)
        if stop.wants_report:
            pump.report_at, stop.wants_report = now + REPORT_AFTER_STOP, False


def stop_shown(pump: PumpState, stop: Stop) -> None:
    """A stop without an answer may have arrived as late as the packet that shows the pump off."""
    if pump.report and pump.stopped_at and stop.sent_at and stop.sent_at <= pump.stopped_at and not stop.is_acked:
        pump.stopped_at = max(pump.stopped_at, pump.report.received)


# Handovers


def swap(pump: PumpState, now: datetime) -> None:
    """Another device is now at the motor. Keep the run and the pending stop, and forget the old device's answers."""
    cancel_resume(pump)
    pump.swapped_at = now
    pump.phases = []
    if pump.start and pump.undo:
        pump.start.answered_at = now
    pump.supply = pump.last_packet_at = pump.undo = None
    if pump.stop:
        pump.stop = replace(pump.stop, answered_at=None, is_acked=False, repeats=0, wants_report=True)


def forget_turn(pump: PumpState, origin: Origin) -> None:
    """The pump has changed hands. Its run is nobody's turn any more, but still ends when it would have."""
    if run := pump.run:
        if run.stops_at and run.stops_at != run.ends_at:
            change_end(pump, origin, run.stops_at)
        run.turn = run.limit_at = None


# Packets


def observe(pump: PumpState, packet: Packet, now: datetime) -> None:
    """Record a packet. A protection that it found true goes into `pump.faults`, where `decide._protect` finds it."""
    pump.last_packet_at = max(packet.received, pump.last_packet_at or packet.received)
    if not packet.is_in_order or (pump.report and packet.received < pump.report.received):
        pump.may_be_running |= bool(packet.motor.is_running)
        return
    missing = [name for name in pump.phases if packet.motor.phases.get(name) is False]
    if len(pump.phases) < len(packet.motor.phases):
        pump.phases = sorted({*pump.phases, *(name for name, is_there in packet.motor.phases.items() if is_there)})
    was_off = pump.report is not None and pump.report.is_running is False and not pump.starts.commanded
    if packet.motor.has_state:
        _record_report(pump, packet, missing or _missing_after_swap(pump, packet))
    _record_supply(pump, packet, missing)
    _record_findings(pump, packet, was_off=was_off and not packet.is_start)
    pump.faults_wait_until = now + LONGEST_UPLOAD if pump.faults and not packet.ends_upload else None
    _schedule_report(pump, packet)


def observe_silence(pump: PumpState, findings: list[Finding], trace_id: str, now: datetime) -> None:
    pump.faults += [PendingFault(each, trace_id, now, was_running=False) for each in findings if each.is_true]


def _missing_after_swap(pump: PumpState, packet: Packet) -> list[str]:
    """A new device without phases may have a power cut or unwired inputs. The run keeps its end, but never resumes."""
    if not (pump.swapped_at and pump.report):
        return []
    is_still_cut = pump.report.has_lost_supply and not pump.phases
    if pump.report.received > pump.swapped_at and not is_still_cut:
        return []
    if missing := [name for name, is_there in packet.motor.phases.items() if not is_there]:
        cancel_resume(pump)
    return missing


def _record_report(pump: PumpState, packet: Packet, missing: list[str]) -> None:
    is_running, stop, start = packet.motor.is_running, pump.stop, pump.start
    if is_running is False and pump.report and pump.report.is_running:
        stopped_at = packet.received if packet.is_live else packet.made
        pump.stopped_at = max(stopped_at, pump.stopped_at or stopped_at)
    ending = _ending(pump, packet, missing)
    was_running = pump.report.is_running if pump.report else None
    pump.report = state.StatusReport(is_running, packet.made, packet.received, ending, has_lost_supply=bool(missing))
    pump.report.is_switch = packet.is_live and {was_running, is_running} == {True, False}
    pump.may_be_running = False
    if stop and packet.received >= stop.since:
        stop.has_new_report = True
    if not is_running:
        if packet.motor.tripped and pump.run and pump.run.cut_at:
            cancel_resume(pump)
        return

    if start and packet.received >= start.sent_at:
        start.is_followed = True
        may_be_on_its_way = pump.undo and was_running  # A pump that ran already does not show when a start arrives.
        start.is_confirmed |= packet.made + SLOW_CLOCK > start.sent_at and not may_be_on_its_way
    if not stop and packet.is_live and pump.stopped_at and packet.made > pump.stopped_at:
        pump.stopped_at = None  # Someone started it at the control panel. In doubt about the order, the rest goes on.
    if not pump.run and packet.is_live:
        pump.run = Run()
    if pump.run and (not start or start.is_followed):
        if pump.run.cut_at and pump.run.limit_at:  # The control panel has restarted it, and the cut used no credit.
            pump.run.limit_at += packet.made - pump.run.cut_at
        pump.run.has_run = True
        pump.run.cut_at, pump.run.is_resuming = None, False
    if stop and stop.repeats >= MAX_REPEATS:
        _schedule_repeat(stop, packet)


def _ending(pump: PumpState, packet: Packet, missing: list[str]) -> Ending:
    if packet.motor.tripped:
        return Ending(packet.motor.tripped[0])
    if missing:
        return Ending.POWER_CUT if set(pump.phases) <= set(missing) else Ending.LOST_PHASE
    return Ending.PANEL


def _record_supply(pump: PumpState, packet: Packet, missing: list[str]) -> None:
    findings = [finding for finding in packet.findings if finding.is_supply]
    triggered = [finding for finding in findings if finding.is_true]
    is_faulty = bool(missing or packet.motor.tripped or triggered)
    pump.supply = state.SupplyFaults(packet.made, missing, packet.motor.tripped, triggered) if is_faulty else None
    if missing or any(finding.is_unresolved for finding in findings):
        pump.supply_good_since = None
    elif packet.is_live and not pump.supply_good_since and (packet.motor.phases or any(f.is_clear for f in findings)):
        pump.supply_good_since = packet.received


def _record_findings(pump: PumpState, packet: Packet, *, was_off: bool) -> None:
    is_running = packet.motor.is_running
    for finding in packet.findings:
        # Stopping ends an over-current, so only a running pump can show that such a fault is over.
        if pump.faults and finding.is_clear and (finding.is_supply or is_running):
            pump.faults = [fault for fault in pump.faults if fault.finding.group_id != finding.group_id]
        if finding.is_true and packet.is_live:
            was_running = is_running or (is_running is None and not was_off)
            pump.faults.append(PendingFault(finding, packet.trace_id, packet.received, was_running))
            if pump.stop and is_running is not False:
                _schedule_repeat(pump.stop, packet)


def _schedule_report(pump: PumpState, packet: Packet) -> None:
    """Ask for a packet when a rule's duration or the starting time runs out, unless none is needed any more."""
    is_running = packet.motor.is_running
    waits = [finding.recheck_sec for finding in packet.findings if finding.recheck_sec]
    is_awaited = pump.stop or pump.starts.commanded  # The report will show whether the pump followed a command.
    if waits and packet.is_live and is_running is not False:
        due = packet.received + timedelta(seconds=min(waits))
        pump.report_at = min(due, pump.report_at) if is_awaited and pump.report_at else due
    elif is_running is not None and not is_awaited and not any(each.is_unresolved for each in packet.findings):
        pump.report_at = None


def _schedule_repeat(stop: Stop, packet: Packet) -> None:
    """The pump still runs. Repeat the stop at once, but slow down if every stop brings another such packet."""
    if stop.answered_at and packet.is_live and packet.received >= stop.answered_at:
        is_urgent = packet.is_start or stop.extra_repeats < MAX_REPEATS
        stop.repeat_at = packet.received if is_urgent else stop.answered_at + REPEAT_AFTER
