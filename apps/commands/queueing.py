"""Requests for a command, and for another end of a run."""

from datetime import datetime, timedelta
from math import ceil

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import SYSTEM_ID, User
from apps.commands import events, limits, models, pumps, safety
from apps.commands.control import changes
from apps.commands.control.state import Origin
from apps.commands.controller import START_LIFETIME, Controller
from apps.commands.models import BURN, LONGEST_RUN, START, STOP, Command, CommandType, Lockout, Reason, Source, Status
from apps.commands.safety import Refused
from apps.core import ids
from apps.devices import access, stations
from apps.devices.field_errors import field_error
from apps.devices.models import Device

MAX_WAITING = 20
LIFETIME = timedelta(hours=1)


@transaction.atomic
def request(
    device: Device,
    kind: CommandType,
    author: User,
    source: Source,
    parameters: dict[str, int] | None = None,
    *,
    duration_sec: int | None = None,
    for_user: User | None = None,
    field: str = "",
    key: str | None = None,
    trace_id: str | None = None,
    wanted_time: datetime | None = None,
) -> Command:
    """Queue a command, or raise `Refused`. `wanted_time` is for a request that was itself delayed."""
    _station_ids, successors = stations.lock_and_follow_swaps([device.pk])
    now = timezone.now()
    may_be_members = source in models.BY_PERSON or for_user == author
    is_by_member = may_be_members and access.is_mere_member(author, device.pk)
    if is_by_member and kind.name == START:
        for_user = for_user or author
    command = Command(
        device_id=successors.get(device.pk, device.pk) if kind.name == STOP else device.pk,  # A stop follows a swap.
        command=kind,
        parameters=parameters or {},
        duration_sec=duration_sec,
        for_user=for_user,
        field=field,
        source=source,
        author=author,
        requested_by_id=author.pk if source in models.BY_PERSON else SYSTEM_ID,
        idempotency_key=key,
        trace_id=trace_id or ids.new_trace_id(),
        create_time=now,
        wanted_time=wanted_time or now,
    )
    command.expire_time = _expire_time(command)
    if command.names_turn and kind.name != START:
        name = "for_user" if for_user else "field"
        raise field_error(name, _("Only a start is for a person or a field."), code="not_a_start")
    if kind.name != STOP or source in models.BY_PERSON:  # A rule or schedule was checked when it was saved.
        safety.check_rights(command, kind)
    kind.check_parameters(command.parameters)
    if duration_sec and kind.name != START:
        raise field_error("duration_sec", _("Only a start has a duration."), code="not_a_start")
    if key and (earlier := _find_by_key(command)):
        return earlier
    with pumps.locked_one(command.device_id) as pump:
        safety.check(command, pump, now)
        limits.check(command, pump, now)
        if is_by_member and kind.name == START:
            end = changes.end_after_start(pump.state, pump.settings, command.end_time, author.pk)
            limits.check_free_until(end, author.pk, pump, now)
        safety.CodeBook().code_of(command)
        if kind.name != STOP and len(pump.waiting()) >= MAX_WAITING:
            raise Refused(Reason.QUEUE_FULL, limit=MAX_WAITING)
        if command.expire_time and command.expire_time <= now:
            raise Refused(Reason.MISSED)
        accept(command, pump, now, is_by_member=is_by_member)
    return command


def _expire_time(command: Command) -> datetime | None:
    if command.command_id == STOP:
        return None
    # A rule's command ages from its trigger. A late schedule has its own limit, in automation/running.py.
    since = command.wanted_time if command.source == Source.RULE else command.create_time
    if command.command_id != START:
        return since + LIFETIME
    return min(filter(None, [since + START_LIFETIME, command.end_time]))


def _find_by_key(command: Command) -> Command | None:
    same_key = {"device": command.device_id, "author": command.author, "idempotency_key": command.idempotency_key}
    earlier = Command.objects.filter(**same_key).first()
    compared = ("command_id", "parameters", "duration_sec", "for_user_id", "field")
    if earlier and any(getattr(earlier, name) != getattr(command, name) for name in compared):
        raise Refused(Reason.KEY_REUSED)
    return earlier


def accept(command: Command, pump: Controller, now: datetime, *, is_by_member: bool = False) -> None:
    """Queue a command that has passed its checks."""
    if command.command_id == STOP:
        if command.source in models.BY_PERSON:
            _tell_holders(command, pump, now, is_by_member=is_by_member)
        changes.request_stop(pump.state, command.origin, now)
        pump.state.last_stop_request = max(command.wanted_time, pump.state.last_stop_request or command.wanted_time)
        pump.cancel_starts(Reason.REPLACED)
    elif command.command_id == START:
        if pump.state.run and pump.state.run.cut_at:
            changes.cancel_resume(pump.state)
        changes.request_start(pump.state, pump.settings, command.origin, command.end_time)
    elif command.command_id == BURN:
        pump.lock_out(Lockout.Kind.BURN, trace_id=str(command.trace_id))
    pump.queue(command, now)


def _tell_holders(stop: Command, pump: Controller, now: datetime, *, is_by_member: bool) -> None:
    """Tell those whose turns this stop ends. Who started a run for nobody is told only of a member's stop."""
    holders = {start.for_user_id for start in pump.waiting(START)}
    if turn := pump.state.turn:
        holders.add(turn.user_id)
    if is_by_member and not pump.state.stop:
        holders |= safety.holders(pump, now)
    others = [user for user in holders if user and user != stop.author_id]
    pump.other_events += [events.TurnStopped(stop.cause, user=user, by=stop.author_id, reason="") for user in others]


def withdraw(command: Command) -> None:
    """Cancel a command if it is still queued."""
    with pumps.locked_one(command.device_id) as pump:
        waiting = [each for each in pump.waiting() if each.pk == command.pk]
        pump.finish_all(waiting, Status.SUPERSEDED, Reason.WITHDRAWN)
    command.refresh_from_db()


def change_end(device: Device, end: datetime, author: User, source: Source) -> None:
    """Give the run that is under way, or whose start waits, an earlier or a later end. A limit still holds."""
    with pumps.locked_one(device.pk) as pump:
        now = timezone.now()
        starts = pump.waiting(START)
        is_member = access.is_mere_member(author, device.pk)
        if not is_member and not access.may_command(author, device.pk):
            raise Refused(Reason.FORBIDDEN)
        if not now < end <= now + LONGEST_RUN:
            raise field_error("stops_at", _("The end must lie within the next 14 days."), code="out_of_range")
        if not starts and (not pump.state.run or pump.state.stop):
            raise Refused(Reason.NO_RUN)
        if is_member:
            if safety.holders(pump, now) != {author.pk}:
                raise Refused(Reason.FORBIDDEN, _("A member may change only their own turn."))
            limits.check_free_until(end, author.pk, pump, now)
        cause = pump.cause()
        changes.change_end(pump.state, Origin(author.pk, source, cause.trace_id), end)
        for start in starts:
            start.duration_sec = ceil((end - start.wanted_time).total_seconds())
            start.expire_time = _expire_time(start)
            pump.changed_commands.append(start)
        pump.other_events.append(events.EndChanged(cause, stops_at=end, by=author.pk))
