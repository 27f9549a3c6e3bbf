"""What happens in the database around calls: a command is marked as sent before a byte of it is written.

Each function takes many devices in one transaction. It passes over a pump that someone else has locked, and leaves that
one out of its result, so that one pump keeps no other waiting.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

from django.db import transaction

from apps.commands import events, pumps, safety, wire
from apps.commands.control import changes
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


def due(now: datetime, busy: Collection[str], limit: int, *, first_tries_only: bool) -> list[sql.Row]:
    """(device, due time, whether a stop is due) for the devices to call: first tries, and among them stops, first."""
    return sql.fetch(DUE, [now, first_tries_only, list(busy), limit])


def in_a_stops_way(device_ids: Collection[str]) -> list[str]:
    """Those for which a stop waits behind the answer to a command that can simply be sent again."""
    stops = Command.objects.filter(device__in=device_ids, command=STOP, status=Status.QUEUED)
    harmless = Command.objects.filter(status=Status.SENT, command__is_repeatable=True).exclude(command=STOP)
    return list(harmless.filter(device__in=stops.values("device")).values_list("device_id", flat=True))


def begin(addresses: Mapping[str, str], now: datetime) -> dict[str, bytes | None]:
    """These devices have picked up. Choose what to say to each, and mark that as sent. None if nothing may go."""
    requests: dict[str, bytes | None] = {}
    with pumps.locked(addresses, skip_locked=True) as controllers:
        safe, book = safe_addresses(controllers, now), CodeBook()
        for device_id, pump in controllers.items():
            if safe.get(device_id) == addresses[device_id]:
                requests[device_id] = _begin(pump, addresses[device_id], book, now)
            else:
                requests[device_id] = None
                pump.call_later(now)
    return requests


def _begin(pump: Controller, address: str, book: CodeBook, now: datetime) -> bytes | None:
    pump.reconcile(now)
    for command in sorted(pump.waiting(), key=lambda command: _rank(command, pump)):
        try:
            if command.command_id != STOP:  # a stop that was rightly asked for goes out, whatever came after
                safety.check_rights(command, book.kinds[command.command_id])
                safety.check(command, pump, now)
            code = book.code_of(command)
        except Refused as refused:
            pump.finish(command, Status.FAILED, refused.reason)
            if command.command_id == STOP:
                changes.stop_answered(pump.state, pump.settings, now, is_accepted=False)
            continue
        _mark_sent(command, pump, now)
        return wire.request(address, code, command.parameters)
    return None


def _rank(command: Command, pump: Controller) -> int:
    """A start that waits beside a stop is the later request, and goes first. The stop stays in case that fails."""
    if command.command_id == START and pump.state.stop:
        return 0
    if command.command_id == STOP:
        return 1
    return 3 if _is_own_report(command) else 2


def _is_own_report(command: Command) -> bool:
    """One that Qapu asks for by itself. It asks again if it still needs one."""
    return command.command_id == REPORT and command.source == Source.SYSTEM


def _mark_sent(command: Command, pump: Controller, now: datetime) -> None:
    command.status, command.reason, command.sent_time = Status.SENT, "", now
    command.sends += 1
    pump.changed_commands.append(command)
    pump.announce(events.Sent, command)
    if command.command_id == STOP:
        changes.stop_sent(pump.state, pump.settings, now)
    elif command.command_id == START:
        is_protected = any(group.is_protection for group in bindings.groups_of([pump.device_id])[pump.device_id])
        changes.start_sent(
            pump.state, pump.settings, command.pk, command.origin, command.end_time, now, is_protected=is_protected
        )


def end(answers: Mapping[str, int | None], now: datetime, *, skip_locked: bool = True) -> Collection[str]:
    """Record what these devices answered to the commands in flight, if anything."""
    with pumps.locked(answers, skip_locked=skip_locked) as controllers:
        book = CodeBook()
        for device_id, pump in controllers.items():
            if command := pump.in_flight:  # a swap may have ended it
                _end(command, pump, answers[device_id], book, now)
    return controllers.keys()


def _end(command: Command, pump: Controller, answer: int | None, book: CodeBook, now: datetime) -> None:
    name, is_accepted = command.command_id, wire.is_accepted(answer)
    is_replaced = name == STOP and bool(pump.waiting(STOP))
    if is_accepted:
        pump.finish(command, Status.ACKED)
    elif is_accepted is False:
        pump.finish(command, Status.NACKED, Reason.NACKED)
    elif name == START or _is_own_report(command) or not (name == STOP or book.kinds[name].is_repeatable):
        pump.finish(command, Status.UNCONFIRMED, Reason.NO_ANSWER)
    elif name == STOP and (is_replaced or not pump.state.stop):
        pump.finish(command, Status.SUPERSEDED, Reason.REPLACED if is_replaced else Reason.PUMP_STANDS)
    else:
        command.status, command.reason = Status.QUEUED, Reason.NO_ANSWER
        pump.changed_commands.append(command)

    if name == START:
        changes.start_answered(pump.state, is_accepted=is_accepted)
    elif name == STOP and is_accepted is not None and not is_replaced:
        changes.stop_answered(pump.state, pump.settings, now, is_accepted=is_accepted)
    has_new_request = any(not each.sends for each in pump.waiting(START, STOP))
    if command.status == Status.QUEUED and not has_new_request:
        pump.call_later(now)
    else:
        pump.call_now(now)


def note_failures(failed: Mapping[str, tuple[datetime, Reason]], now: datetime) -> None:
    """Calls that did not connect, each with its due time. A device that was made due anew meanwhile stays due."""
    with pumps.locked(failed, skip_locked=True) as controllers:
        for device_id, pump in controllers.items():
            due_time, reason = failed[device_id]
            if pump.call_time == due_time:
                pump.call_later(now)
            for command in pump.waiting():
                if not command.sends and command.reason != reason:
                    command.reason = reason
                    pump.changed_commands.append(command)


@transaction.atomic
def end_abandoned(now: datetime) -> None:
    """A sender that died left these in flight. They may have arrived, and their answers are lost."""
    device_ids = Command.objects.filter(status=Status.SENT).values_list("device_id", flat=True)
    end(dict.fromkeys(device_ids), now, skip_locked=False)
