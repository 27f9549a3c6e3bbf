"""Loads and saves pumps' controllers, in a few queries for any number of pumps."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from operator import attrgetter

import msgspec
from django.db import transaction
from django.utils import timezone
from psycopg.types.json import Jsonb

from apps.commands.control.state import PumpSettings, PumpState
from apps.commands.controller import Controller
from apps.commands.models import STOP, Command, Lockout, Pump, Status
from apps.core import sql, ticks
from apps.core.publishing import Event, publish_all
from apps.devices import stations
from apps.rules.timeliness import Clock

CHANNEL = "qapu_commands"
# OFFSET 0 keeps the planner to index probes. For a batch's devices it would else read a large fleet's whole tables.
LOAD = """
    SELECT d.device_id, s.id, p.state::text, c.last_seen, p.due_time, p.call_time, coalesce(p.call_failures, 0),
        (SELECT jsonb_build_object('offset', k."offset", 'recent_lags', k.recent_lags)::text FROM device_clocks k
         WHERE p.call_time IS NOT NULL AND k.device_id = d.device_id AND NOT k.has_stopped),
        EXISTS (SELECT FROM commands WHERE device_id = d.device_id AND status IN ('queued', 'sent')),
        EXISTS (SELECT FROM lockouts WHERE station_id = s.id AND clear_time IS NULL),
        d.kind, d.is_active, d.time_zone, d.rest_sec, d.start_sec, d.resume_after_power_cut, d.rules_may_start,
        d.failed_inputs::text[],
        (SELECT coalesce(e.nameplate ->> 'rated_current_a', m.specs ->> 'rated_current_a')::float8
         FROM equipment e LEFT JOIN manufacturer_models m ON m.id = e.model_id
         WHERE e.device_id = d.device_id AND e.type_id = 'motor'),
        coalesce(s.id * 37 %% 60, 0)
    FROM devices d LEFT JOIN LATERAL (SELECT id FROM stations WHERE device_id = d.device_id OFFSET 0) s ON true
    LEFT JOIN LATERAL (SELECT * FROM pumps WHERE station_id = s.id OFFSET 0) p ON true
    LEFT JOIN LATERAL (SELECT last_seen FROM device_contacts WHERE device_id = d.device_id OFFSET 0) c ON true
    WHERE d.device_id = ANY(%s)
"""
COLUMNS = ["station_id", "state", "is_running", "report_time", "stop_since", "due_time", "call_time", "call_failures"]
UPDATE_COMMANDS = """
    UPDATE commands c SET status = n.status, reason = n.reason, sends = n.sends, sent_time = n.sent_time,
        duration_sec = n.duration_sec, expire_time = n.expire_time, latest_end = n.latest_end,
        clock_lag_sec = n.clock_lag_sec, update_time = %s
    FROM unnest(%s::int8[], %s::varchar[], %s::varchar[], %s::int4[], %s::timestamptz[], %s::int4[],
        %s::timestamptz[], %s::timestamptz[], %s::int4[]
    ) n(id, status, reason, sends, sent_time, duration_sec, expire_time, latest_end, clock_lag_sec)
    WHERE c.id = n.id
"""
FOLLOW_STOPS = f"""
    UPDATE commands c SET followed = n.followed
    FROM unnest(%s::varchar[], %s::timestamptz[], %s::bool[]) n(device_id, since, followed)
    WHERE c.device_id = n.device_id AND c.command_id = '{STOP}' AND c.create_time >= n.since AND c.followed IS NOT TRUE
      AND (n.followed OR c.sends > 0)
"""
FOLLOW_STARTS = """
    UPDATE commands c SET followed = n.followed FROM unnest(%s::int8[], %s::bool[]) n(id, followed) WHERE c.id = n.id
"""

_decode = msgspec.json.Decoder(PumpState).decode


@contextmanager
def locked(device_ids: Collection[str], *, skip_locked: bool = False) -> Iterator[dict[str, Controller]]:
    """Lock the stations and yield each device's controller. On exit, reconcile and save them. Do not nest this."""
    with transaction.atomic():
        controllers = read(stations.lock(device_ids, skip_locked=skip_locked))
        yield controllers
        now = timezone.now()
        for controller in controllers.values():
            controller.reconcile(now)
        save(controllers.values(), now)


@contextmanager
def locked_one(device_id: str) -> Iterator[Controller]:
    with locked([device_id]) as controllers:
        yield controllers[device_id]


@contextmanager
def locked_at_motor(device_id: str) -> Iterator[Controller]:
    """Like `locked_one`, but if the device was swapped out, yield the pump of the one that took its place."""
    with transaction.atomic():
        _station_ids, successors = stations.lock_and_follow_swaps([device_id])
        with locked_one(successors.get(device_id, device_id)) as pump:
            yield pump


def reconcile(device_ids: Collection[str], *, skip_locked: bool = False) -> None:
    with locked(device_ids, skip_locked=skip_locked):
        pass


def reconcile_due(now: datetime) -> None:
    """Process planned stops, repeats and deadlines. Pumps beyond one transaction's worth wait for the next call."""
    due = Pump.objects.filter(due_time__lte=now).order_by("due_time").values_list("station__device", flat=True)
    ticks.process_in_groups("pumps", list(due[: ticks.GROUP_SIZE]), partial(reconcile, skip_locked=True))


def read(device_ids: Collection[str]) -> dict[str, Controller]:
    """Save the controllers only if you locked their stations before you read them."""
    if not device_ids:
        return {}
    controllers, with_commands, with_lockouts = {}, [], {}
    for row in sql.fetch(LOAD, [list(device_ids)]):
        device_id, station_id, stored, *times, clock, has_commands, has_lockouts = row[:10]
        state = _decode(stored) if stored else PumpState()
        controllers[device_id] = Controller(station_id, device_id, PumpSettings(*row[10:]), state, *times)
        if clock:
            controllers[device_id].clock_lag_sec = round(msgspec.json.decode(clock, type=Clock).seconds_behind())
        if has_commands:
            with_commands.append(device_id)
        if has_lockouts:
            with_lockouts[station_id] = controllers[device_id]
    if with_commands:
        unfinished = Command.objects.filter(device__in=with_commands, status__in=[Status.QUEUED, Status.SENT])
        for command in unfinished.order_by("id"):
            controllers[command.device_id].commands.append(command)
    if with_lockouts:
        for lockout in Lockout.objects.filter(station__in=with_lockouts, clear_time=None).order_by("id"):
            with_lockouts[lockout.station_id].lockouts.append(lockout)
    return controllers


def save(controllers: Collection[Controller], now: datetime) -> None:
    _save_commands(controllers, now)
    _save_lockouts(controllers, now)
    sql.upsert(Pump, COLUMNS, [_row(controller) for controller in controllers], key=["station_id"])

    events: list[Event] = []
    for controller in controllers:
        for command, event in controller.command_events:
            event.command_id = command.pk  # A new command had no id when its event was made.
            events.append(event)
        events += controller.other_events
    publish_all(events)
    if any(controller.wakes_sender for controller in controllers):
        sql.execute(f"NOTIFY {CHANNEL}")  # On commit, this wakes `Sender.run` in sender.py, in the sender's process.


def _row(controller: Controller) -> Sequence[object]:
    report, stop = controller.state.report, controller.state.stop
    return (
        controller.station_id,
        Jsonb(controller.state, dumps=msgspec.json.encode),
        report.is_running if report else None,
        report.made if report else None,
        stop.first_since if stop else None,
        controller.due_time,
        controller.call_time,
        controller.call_failures,
    )


def _save_commands(controllers: Collection[Controller], now: datetime) -> None:
    if changed := {command for each in controllers for command in each.changed_commands if command.pk}:
        others = attrgetter("sends", "sent_time", "duration_sec", "expire_time", "latest_end", "clock_lag_sec")
        rows = [(command.pk, str(command.status), str(command.reason), *others(command)) for command in changed]
        sql.execute(UPDATE_COMMANDS, [now, *sql.columns(rows)])
    if new := [command for each in controllers for command in each.commands if not command.pk]:
        for command in new:
            command.update_time = now
        Command.objects.bulk_create(new)
    if stops := [(each.device_id, *followed) for each in controllers for followed in each.stops_followed]:
        sql.execute(FOLLOW_STOPS, sql.columns(stops))
    if starts := [followed for each in controllers for followed in each.starts_followed]:
        sql.execute(FOLLOW_STARTS, sql.columns(starts))


def _save_lockouts(controllers: Collection[Controller], now: datetime) -> None:
    for lockout in {lockout for each in controllers for lockout in each.changed_lockouts if lockout.pk}:
        lockout.save()
    if new := [lockout for each in controllers for lockout in each.lockouts if not lockout.pk]:
        for lockout in new:
            lockout.create_time = lockout.update_time = now
        Lockout.objects.bulk_create(new)
