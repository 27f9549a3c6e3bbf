"""Decides which commands, lock-outs and events are due for a pump. Deciding twice at one instant adds nothing."""

from datetime import datetime, timedelta

import msgspec

from apps.commands.control import changes
from apps.commands.control.state import TIMESTAMP_STEP, Ending, Origin, PendingFault, PumpSettings, PumpState, Run, Stop

FOLLOW_WITHIN = timedelta(minutes=3)
LONGEST_BACKLOG = timedelta(minutes=15)  # Packets that are still in the chain postpone a warning this long at most.
RECHECK_AFTER = timedelta(seconds=30)
MAX_SUPPLY_STOPS = 3  # With this many in `SUPPLY_STOPS_WITHIN`, the lock-out no longer clears itself.
SUPPLY_STOPS_WITHIN = timedelta(hours=24)
MAX_RESUMES = 2
RESUME_WITHIN = timedelta(hours=2)
SYSTEM_ID = 0


class OpenItems(msgspec.Struct, gc=False):
    """What `decide` must know of the pump's unfinished commands, lock-outs and packets."""

    has_stop_command: bool  # queued or in flight
    has_start_in_flight: bool
    waiting_ends: list[datetime | None]  # the end time of each queued start
    has_supply_lockout: bool  # a lock-out that clears itself
    has_other_lockout: bool
    has_unprocessed_packets: bool


class NewLockout(msgspec.Struct):
    fault: PendingFault
    clears_itself: bool


class Decision(msgspec.Struct):
    """`Controller.reconcile` does what this says."""

    now: datetime
    due_time: datetime | None = None  # when to decide again, if nothing happens before

    # Commands
    stop: Origin | None = None
    cancels_starts: bool = False
    resume: Run | None = None
    report: bool = False

    # Lock-outs
    lockouts: list[NewLockout] = []
    clears_supply_lockout: bool = False

    # Events, and whether the pump followed its commands
    settled: Stop | None = None
    undelivered: Stop | None = None
    not_followed: Stop | None = None
    start_followed: bool | None = None
    unannounced: PendingFault | None = None  # A protection stops the pump without a new trigger of its alarm.
    ended: tuple[Run, Ending] | None = None
    limited: Run | None = None  # Its turn's limit stops the pump.
    switched: Run | None = None  # The pump has reported that this run began or ended.

    def is_due(self, time: datetime) -> bool:
        """Whether the time has come. If it has not, `due_time` makes sure of another decision then."""
        if time > self.now:
            self.due_time = min(time, self.due_time or time)
        return time <= self.now


def decide(pump: PumpState, settings: PumpSettings, items: OpenItems, now: datetime) -> Decision:
    decision = Decision(now)
    if pump.report and pump.report.is_switch:
        decision.switched, pump.report.is_switch = pump.run or Run(), False
    _detect_unrequested_end(decision, pump, settings)
    _settle_stop(decision, pump, settings)
    _protect(decision, pump, settings)
    _end_timed_run(decision, pump, items)
    _end_limited_turn(decision, pump, settings)
    _repeat_stop(decision, pump, items)
    _watch_stop(decision, pump, items)
    _watch_start(decision, pump, settings, items)
    _clear_supply_lockout(decision, pump, settings, items)
    _resume(decision, pump, settings, items)
    if pump.report_at and decision.is_due(pump.report_at):
        decision.report = True
        pump.report_at = None
    return decision


def _detect_unrequested_end(decision: Decision, pump: PumpState, settings: PumpSettings) -> None:
    run, report = pump.run, pump.report
    if not run or not report or run.cut_at or not pump.was_last_off(settings):
        return
    if not (run.has_run or report.has_lost_supply):  # It has not started, so no power cut can interrupt it.
        run.may_resume = False
        return
    is_power_cut = report.ending is Ending.POWER_CUT
    was_under_way = run.has_run or run.may_resume
    if (not pump.stop and was_under_way) or (is_power_cut and run.may_resume):
        decision.ended = run, report.ending
    # When the supply is back, the control panel may restart the pump by itself, so the run keeps its end.
    if run.stops_at and (is_power_cut or (report.has_lost_supply and not pump.stop)):
        run.cut_at, run.has_run = report.made, False
        run.may_resume &= is_power_cut and run.ends_at is not None
    else:
        pump.run = None


def _settle_stop(decision: Decision, pump: PumpState, settings: PumpSettings) -> None:
    if pump.stop and (pump.stop.is_settled or _is_shown_stopped(pump, pump.stop, settings)):
        decision.settled = pump.stop
        changes.stop_shown(pump, pump.stop)
        pump.stop = pump.report_at = None
        pump.start = pump.starts.commanded = None  # No earlier start can take effect any more.
        if pump.run and not (pump.run.cut_at and pump.run.stops_at):
            pump.run = None


def _is_shown_stopped(pump: PumpState, stop: Stop, settings: PumpSettings) -> bool:
    report, start = pump.report, pump.start
    if not report or report.is_running is not False or not stop.has_new_report:
        return False
    if not pump.has_start_arrived_by(report.made):
        return False
    if not stop.is_acked:
        # Without a supply the pump is off, but its control panel may restart it until it gets the stop.
        return report.made > stop.since and pump.was_last_off(settings) and not report.has_lost_supply
    may_be_starting = start and not start.is_confirmed and not pump.was_last_off(settings)
    if may_be_starting and stop.sent_at and report.made <= stop.sent_at:
        return False
    return report.made + TIMESTAMP_STEP > stop.since


def _protect(decision: Decision, pump: PumpState, settings: PumpSettings) -> None:
    """Turn pending faults into lock-outs and a stop."""
    if not pump.faults or (pump.faults_wait_until and not decision.is_due(pump.faults_wait_until)):
        return
    faults, pump.faults = pump.faults, []
    pump.faults_wait_until = None
    stopping = [fault for fault in faults if _needs_stop(pump, settings, fault, decision.now)]
    new = [fault for fault in stopping if not pump.stop or fault.finding.group_id not in pump.stop.protections]
    is_first_stop = not (pump.stop and pump.stop.protections)

    supply_faults = [fault for fault in stopping if fault.finding.is_supply and fault.was_running]
    if supply_faults:
        pump.supply_stops = [time for time in pump.supply_stops if decision.now - time < SUPPLY_STOPS_WITHIN]
        if is_first_stop:
            pump.supply_stops.append(decision.now)
        decision.lockouts.append(NewLockout(supply_faults[0], clears_itself=len(pump.supply_stops) < MAX_SUPPLY_STOPS))
    for fault in faults:
        if not fault.finding.is_supply and (fault.finding.is_new or fault in stopping):
            decision.lockouts.append(NewLockout(fault, clears_itself=False))
    if any(not lockout.clears_itself for lockout in decision.lockouts):
        changes.cancel_resume(pump)

    decision.cancels_starts = bool(stopping)
    if new:
        decision.stop = Origin(SYSTEM_ID, "rule", new[0].trace_id)
        stop = changes.request_stop(pump, decision.stop, new[-1].received, may_resume=True)
        stop.protections = sorted({*stop.protections, *(fault.finding.group_id for fault in new)})
        if is_first_stop and not any(fault.finding.has_triggered for fault in new):
            decision.unannounced = new[0]


def _needs_stop(pump: PumpState, settings: PumpSettings, fault: PendingFault, now: datetime) -> bool:
    if pump.is_off(settings, now):  # An earlier packet may show this, if the fault's own has no STATUS.
        assert pump.report
        is_new_fault = fault.finding.is_new and not fault.finding.is_supply and bool(fault.finding.values)
        return is_new_fault and pump.report.received < fault.received
    # A packet that was made just before a start says nothing about the running pump, such as its pressure.
    is_idle_packet = pump.report and pump.report.is_running is False and pump.report.received == fault.received
    return fault.finding.is_new or not is_idle_packet


def _end_timed_run(decision: Decision, pump: PumpState, items: OpenItems) -> None:
    run = pump.run
    if not (run and run.ends_at and run.end_origin and decision.is_due(run.ends_at)):
        return
    is_outlasted = run.cut_at or any(end and end > decision.now for end in items.waiting_ends)
    decision.cancels_starts |= not is_outlasted
    origin = Origin(SYSTEM_ID, run.end_origin.source, run.end_origin.trace_id)
    changes.request_stop(pump, origin, run.ends_at)
    decision.stop = decision.stop or origin
    run.ends_at = run.end_origin = run.limit_at = None


def _end_limited_turn(decision: Decision, pump: PumpState, settings: PumpSettings) -> None:
    """Starts that wait are left alone, as each is checked against the limits when it is sent."""
    run = pump.run
    if not (run and run.turn and run.limit_at):
        return
    is_awaiting_resume = run.cut_at and run.may_resume and settings.resume_after_power_cut
    if is_awaiting_resume or not decision.is_due(run.limit_at):  # A resume gets a new limit.
        return
    if not pump.stop and not pump.was_last_off(settings):
        decision.limited = run
    origin = Origin(SYSTEM_ID, "system", run.turn.trace_id)
    changes.request_stop(pump, origin, decision.now)
    decision.stop = decision.stop or origin
    run.ends_at = run.end_origin = run.limit_at = None


def _repeat_stop(decision: Decision, pump: PumpState, items: OpenItems) -> None:
    stop = pump.stop
    if not stop or decision.stop or items.has_stop_command or items.has_start_in_flight:
        return
    if not stop.answered_at:  # A swap ended its command, or a start was sent after it.
        decision.stop = stop.origin
        return
    if stop.repeats < changes.MAX_REPEATS and decision.is_due(stop.answered_at + changes.REPEAT_AFTER):
        stop.repeats, stop.wants_report = stop.repeats + 1, True
    elif stop.repeat_at and decision.is_due(stop.repeat_at):
        stop.extra_repeats += 1
    else:
        return
    decision.stop = Origin(SYSTEM_ID, "system", stop.origin.trace_id)
    stop.repeat_at = None


def _watch_stop(decision: Decision, pump: PumpState, items: OpenItems) -> None:
    if not (stop := pump.stop):
        return
    if not stop.sent_at:
        if not stop.notified_undelivered and decision.is_due(stop.first_since + FOLLOW_WITHIN):
            decision.undelivered, stop.notified_undelivered = stop, True
    elif not stop.notified_not_followed and _is_overdue(decision, items, stop.sent_at):
        decision.not_followed, stop.notified_not_followed = stop, True


def _watch_start(decision: Decision, pump: PumpState, settings: PumpSettings, items: OpenItems) -> None:
    start = pump.start
    if not start or not start.is_watched or items.has_start_in_flight:
        return
    if start.is_followed or _is_overdue(decision, items, start.sent_at):
        decision.start_followed, start.is_watched = start.is_followed, False
        if pump.run and not (pump.run.has_run or pump.run.stops_at) and pump.was_last_off(settings):
            pump.run = None


def _is_overdue(decision: Decision, items: OpenItems, sent_at: datetime) -> bool:
    if not decision.is_due(sent_at + FOLLOW_WITHIN):
        return False
    recheck_at = min(decision.now + RECHECK_AFTER, sent_at + LONGEST_BACKLOG)
    return not items.has_unprocessed_packets or decision.is_due(recheck_at)


def _clear_supply_lockout(decision: Decision, pump: PumpState, settings: PumpSettings, items: OpenItems) -> None:
    has_lockout = items.has_supply_lockout or any(lockout.clears_itself for lockout in decision.lockouts)
    if has_lockout and pump.supply_good_since:
        decision.clears_supply_lockout = decision.is_due(pump.supply_good_since + settings.rest)


def _resume(decision: Decision, pump: PumpState, settings: PumpSettings, items: OpenItems) -> None:
    run = pump.run
    if not (run and run.cut_at and run.may_resume) or run.is_resuming:
        return
    if items.has_other_lockout or run.resumes >= MAX_RESUMES or decision.now > run.cut_at + RESUME_WITHIN:
        run.may_resume = False
    elif settings.resume_after_power_cut and pump.supply_good_since and not pump.stop and not items.waiting_ends:
        rested = max(pump.supply_good_since, pump.stopped_at or run.cut_at) + settings.rest
        if decision.is_due(rested + timedelta(seconds=settings.spread_sec)):
            decision.resume = run
            run.is_resuming = True
            run.resumes += 1
