"""Turns changed rows into events, each with the listeners that get it. An event holds the row's present state."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone, translation

from apps.accounts.models import User
from apps.actions.models import Alarm
from apps.api import summaries
from apps.commands import overview
from apps.commands.models import Command, Lockout
from apps.core import sql
from apps.devices import names
from apps.devices.models import Device, Station
from apps.live import tickets
from apps.live.audience import Audience
from apps.live.journal import Changes
from apps.live.listeners import Listener, encode
from apps.notifications.models import Channel, Notice
from apps.telemetry import latest

Pumps = dict[str, dict[str, overview.Overview]]  # by device and language


class News(NamedTuple):
    event: bytes
    listeners: list[Listener]


def gather(changes: Changes, listeners: Collection[Listener]) -> list[News]:
    """The rows and the rights are read at one instant, so that no handover or logout can come between them."""
    with sql.snapshot():
        commands = list(Command.objects.filter(pk__in=changes["commands"]).order_by("id"))
        lockouts = list(Lockout.objects.filter(pk__in=changes["lockouts"]).select_related("station").order_by("id"))
        alarms = list(Alarm.objects.filter(pk__in=changes["alarms"]).order_by("id"))
        # A waiting start and a lock-out are part of a pump's state, and whether it runs decides which values are stale.
        new_pumps = _devices_at(changes["pumps"]) | {command.device_id for command in commands}
        new_pumps |= {lockout.device_id for lockout in lockouts}
        new_values = changes["values"] | _devices_at(changes["switches"])

        audience = Audience(listeners, new_values | new_pumps | {alarm.device_id for alarm in alarms})
        watchers = {device_id: audience.of_device(device_id) for device_id in new_values | new_pumps}
        pumps = _describe_pumps(watchers)
        news = [
            *_of_values([each for each in new_values & audience.devices.keys() if watchers[each]], audience, pumps),
            *_of_commands(commands, audience),
            *_of_lockouts(lockouts, audience),
            *_of_pumps(new_pumps, audience, pumps),
            *_of_alarms(alarms, audience),
            *_of_notices(changes["notices"], audience),
        ]
        signed_out = without_login({listener for each in news for listener in each.listeners})
    return [News(event, [each for each in chosen if each not in signed_out]) for event, chosen in news]


def without_login(listeners: Collection[Listener]) -> set[Listener]:
    """Return those whose token has expired or is gone, or whose user has been deactivated."""
    tokens = tickets.valid_tokens().filter(digest__in={listener.token_digest for listener in listeners})
    valid = set(tokens.values_list("digest", flat=True))
    return {listener for listener in listeners if listener.token_digest not in valid}


def _devices_at(station_ids: Collection[str]) -> set[str]:
    return set(Station.objects.filter(pk__in=station_ids).values_list("device_id", flat=True))


def _describe_pumps(watchers: Mapping[str, list[Listener]]) -> Pumps:
    """The reasons why a pump may not start are texts, so pumps are described once for each language."""
    device_ids = defaultdict(set)
    for device_id, listeners in watchers.items():
        for listener in listeners:
            device_ids[listener.language].add(device_id)
    pumps: Pumps = defaultdict(dict)
    for language, its_ids in device_ids.items():
        with translation.override(language):
            for device_id, pump in overview.describe_pumps(its_ids, timezone.now()).items():
                pumps[device_id][language] = pump
    return pumps


def _of_values(device_ids: Collection[str], audience: Audience, pumps: Pumps) -> Iterator[News]:
    for device_id, entries in (latest.load(device_ids) if device_ids else {}).items():
        device = audience.devices[device_id]
        pump = next(iter(pumps[device_id].values()), None)
        by_first_time = defaultdict(list)
        for listener in audience.of_device(device_id):
            sees_all = listener.user_id in audience.staff_for(Device)
            by_first_time[None if sees_all else device.owned_since].append(listener)
        for since, listeners in by_first_time.items():
            if visible := summaries.entries_since(entries, since):
                values = summaries.describe_values(visible, None, device.zone, pump, timezone.now())
                yield News(encode("values", {"device_id": device_id, "values": values}), listeners)


def _of_pumps(device_ids: Collection[str], audience: Audience, pumps: Pumps) -> Iterator[News]:
    turns = {each: pump.for_user for each in device_ids for pump in pumps[each].values() if pump.for_user}
    holders, sharing = User.objects.in_bulk(turns.values()), names.still_sharing(turns.values(), turns.keys())
    for device_id in device_ids:
        is_shared = (turns.get(device_id), device_id) in sharing
        by_version = defaultdict(list)
        for listener in audience.of_device(device_id) if pumps[device_id] else ():
            is_named = device_id in turns and audience.sees_name(listener.user_id, device_id, is_shared=is_shared)
            by_version[listener.language, is_named].append(listener)
        for (language, is_named), listeners in by_version.items():
            with translation.override(language):
                name = names.name_of(holders[turns[device_id]]) if is_named else None
                pump = summaries.of_pump(pumps[device_id][language], name)
                event = encode("pump", {"device_id": device_id, "pump": pump})
            yield News(event, listeners)


def _of_commands(commands: Iterable[Command], audience: Audience) -> Iterator[News]:
    for command in commands:
        made_for = (command.author_id, command.for_user_id)
        if listeners := audience.of_row(Command, command.device_id, command.create_time, made_for):
            data = _describe(command, audience, "status", "reason", "followed") | {"command": command.command_id}
            yield News(encode("command", data), listeners)


def _of_lockouts(lockouts: Iterable[Lockout], audience: Audience) -> Iterator[News]:
    """A lock-out outlasts a handover, so its end is news to the next owner too. Its note is not, and is left out."""
    for lockout in lockouts:
        if listeners := audience.of_row(Lockout, lockout.device_id, time=None):
            data = _describe(lockout, audience, "kind", "clears_itself", "clear_time")
            yield News(encode("lockout", data), listeners)


def _of_alarms(alarms: Iterable[Alarm], audience: Audience) -> Iterator[News]:
    for alarm in alarms:
        if listeners := audience.of_row(Alarm, alarm.device_id, alarm.create_time):
            data = _describe(alarm, audience, "name", "time", "reset_time", "acknowledge_time")
            yield News(encode("alarm", data), listeners)


def _describe(row: Command | Lockout | Alarm, audience: Audience, *fields: str) -> dict[str, object]:
    zone = audience.devices[row.device_id].zone
    data = {name: getattr(row, name) for name in ("device_id", "id", *fields)}
    return {name: value.astimezone(zone) if isinstance(value, datetime) else value for name, value in data.items()}


def _of_notices(notice_ids: Collection[str], audience: Audience) -> Iterator[News]:
    notices = Notice.objects.filter(pk__in=notice_ids, message__channel=Channel.INBOX).order_by("id")
    for notice in notices.annotate(user_id=F("message__user"), kind=F("message__kind")):
        if listeners := audience.streams_of([notice.user_id], notice.device_id):
            data = {name: getattr(notice, name) for name in ("device_id", "kind", "title", "body", "alarm_id")}
            yield News(encode("message", data | {"id": notice.message_id}), listeners)
