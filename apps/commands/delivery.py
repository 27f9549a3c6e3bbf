"""The sender's database work. A command is recorded as sent before a byte of it is written to the socket.

Each function handles many devices in one transaction. It skips a pump that another transaction has locked, and leaves
that pump out of its result, so that one pump keeps no other waiting.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

from apps.commands import events, limits, pumps, safety, wire
from apps.commands.control import changes
from apps.commands.control.state import Start, Turn
from apps.commands.controller import Controller
from apps.commands.models import REPORT, START, STOP, Command, Reason, Source, Status
from apps.commands.safety import CodeBook, Refused
from apps.core import sql
from apps.devices.addresses import safe_addresses
from apps.rules import bindings

DUE = """
    SELECT s.device_id, p.call_time, p.stop_since IS NOT NULL FROM pumps p JOIN stations s ON s.id = p.station_id
    WHERE p.call_time <= %s AND NOT (%s AND p.call_failures > 0) AND s.device_id NOT IN (SELECT unnest(%s::varchar[]))
    ORDER BY p.call_failures > 0, p.stop_since IS NULL, p.call_time LIMIT %s
"""


def due_calls(now: datetime, busy: Collection[str], limit: int, *, first_tries_only: bool) -> list[sql.Row]:
    """Return (device id, due time, has a pending stop). First tries come before retries, and stops lead both."""
    return sql.fetch(DUE, [now, first_tries_only, list(busy), limit])


def calls_blocking_stops(device_ids: Collection[str]) -> list[str]:
    """Return the devices whose stop waits for the answer to a command that can safely be sent again later."""
    stops = Command.objects.filter(device__in=device_ids, command=STOP, status=Status.QUEUED)
    harmless = Command.objects.filter(status=Status.SENT, command__is_repeatable=True).exclude(command=STOP)
    return list(harmless.filter(device__in=stops.values("device")).values_list("device_id", flat=True))


def begin_calls(addresses: Mapping[str, str], now: datetime) -> dict[str, bytes | None]:
    """Choose the next command for each connected device and record it as sent. Return its bytes, or None."""
    requests: dict[str, bytes | None] = {}
    with pumps.locked(addresses, skip_locked=True) as controllers:
        safe, codes = safe_addresses(controllers, now), CodeBook()
        for device_id, pump in controllers.items():
            if safe.get(device_id) == addresses[device_id]:
                requests[device_id] = _next_request(pump, addresses[device_id], codes, now)
            else:
                requests[device_id] = None
                pump.call_later(now)
    return requests


def _next_request(pump: Controller, address: str, codes: CodeBook, now: datetime) -> bytes | None:
    pump.reconcile(now)
    for command in sorted(pump.waiting(), key=lambda command: _priority(command, pump)):
        try:
            if command.command_id != STOP:  # A stop that was once accepted is sent, whatever has changed since.
                safety.check_rights(command, codes.kinds[command.command_id])
                safety.check(command, pump, now)
                limits.check(command, pump, now)
            code = codes.code_of(command)
        except Refused as refused:
            pump.finish(command, Status.FAILED, refused.reason)
            if command.command_id == STOP:
                changes.stop_answered(pump.state, pump.settings, now, is_accepted=False)
            continue
        _record_sent(command, pump, now)
        return wire.request(address, code, command.parameters)
    return None


def _priority(command: Command, pump: Controller) -> int:
    """A start that waits beside a stop is the later request, and goes first. The stop stays in case that fails."""
    if command.command_id == START and pump.state.stop and not _would_revive_turn(command, pump):
        return 0
    if command.command_id == STOP:
        return 1
    return 3 if _is_own_report(command) else 2


def _would_revive_turn(start: Command, pump: Controller) -> bool:
    """Whether a member whose turn is over would pay for a later start that is for nobody, if it overtook their stop."""
    run, stop = pump.state.run_under_way(pump.settings), pump.state.stop
    if not (run and run.for_user and stop) or pump.state.turn or start.names_turn:
        return False
    return start.wanted_time >= stop.first_since


def _is_own_report(command: Command) -> bool:
    """Whether Qapu requested this report by itself. It is not retried, as Qapu asks again if it still needs one."""
    return command.command_id == REPORT and command.source == Source.SYSTEM


def _record_sent(command: Command, pump: Controller, now: datetime) -> None:
    command.status, command.reason, command.sent_time = Status.SENT, "", now
    command.sends += 1
    command.clock_lag_sec = pump.clock_lag_sec
    pump.changed_commands.append(command)
    pump.add_event(events.Sent, command)
    if command.command_id == STOP:
        changes.stop_sent(pump.state, pump.settings, now)
    elif command.command_id == START:
        start = Start(command.pk, sent_at=now)
        changes.start_sent(pump.state, pump.settings, start, command.origin, command.end_time)
        assert pump.state.run
        pump.state.run.limit_at = command.latest_end
        if command.names_turn and command.source != Source.SYSTEM:  # A resume goes on with its turn.
            turn = Turn(command.pk, str(command.trace_id), command.for_user_id, command.field, since=now)
            changes.begin_turn(pump.state.run, turn, command.origin, command.end_time)
        is_protected = any(group.is_protection for group in bindings.groups_of([pump.device_id])[pump.device_id])
        if is_protected and not start.is_followed:  # The packet that shows the start may be lost, so ask for one.
            pump.state.report_at = now + pump.settings.starting_time


def record_answers(answers: Mapping[str, int | None], now: datetime, *, skip_locked: bool = True) -> Collection[str]:
    """Record each device's answer to its command in flight; None is no answer. Return the devices that are done."""
    with pumps.locked(answers, skip_locked=skip_locked) as controllers:
        codes = CodeBook()
        for device_id, pump in controllers.items():
            if command := pump.in_flight:  # A swap may have ended the command.
                _record_answer(command, pump, answers[device_id], codes, now)
    return controllers.keys()


def _record_answer(command: Command, pump: Controller, answer: int | None, codes: CodeBook, now: datetime) -> None:
    name = command.command_id
    is_accepted = wire.IS_ACCEPTED.get(answer)
    is_replaced = name == STOP and bool(pump.waiting(STOP))
    if is_accepted:
        pump.finish(command, Status.ACKED)
    elif is_accepted is False:
        pump.finish(command, Status.NACKED, Reason.NACKED)
    elif name == START or _is_own_report(command) or not (name == STOP or codes.kinds[name].is_repeatable):
        pump.finish(command, Status.UNCONFIRMED, Reason.NO_ANSWER)
    elif name == STOP and (is_replaced or not pump.state.stop):
        pump.finish(command, Status.SUPERSEDED, Reason.REPLACED if is_replaced else Reason.PUMP_OFF)
    else:
        command.status, command.reason = Status.QUEUED, Reason.NO_ANSWER
        pump.changed_commands.append(command)

    if name == STOP and is_accepted is not False:
        changes.begin_rest(pump.state, pump.settings, now)
    if name == START:
        changes.start_answered(pump.state, now, is_accepted=is_accepted)
    elif name == STOP and is_accepted is not None and not is_replaced:
        changes.stop_answered(pump.state, pump.settings, now, is_accepted=is_accepted)
    has_new_request = any(not each.sends for each in pump.waiting(START, STOP))
    if command.status == Status.QUEUED and not has_new_request:
        pump.call_later(now)
    else:
        pump.call_now(now)


def record_failures(failed: Mapping[str, tuple[datetime, Reason]], now: datetime) -> None:
    """Schedule a retry of calls that did not connect, unless a new request or packet has changed their due time."""
    with pumps.locked(failed, skip_locked=True) as controllers:
        for device_id, pump in controllers.items():
            due_time, reason = failed[device_id]
            if pump.call_time == due_time:
                pump.call_later(now)
            for command in pump.waiting():
                if not command.sends and command.reason != reason:
                    command.reason = reason
                    pump.changed_commands.append(command)


def end_abandoned_calls(now: datetime) -> None:
    """End the commands that a dead sender left in flight. They may have arrived, but their answers are lost."""
    device_ids = Command.objects.filter(status=Status.SENT).values_list("device_id", flat=True)
    record_answers(dict.fromkeys(device_ids), now, skip_locked=False)
