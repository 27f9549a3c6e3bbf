"""Stops all pumps of a project, or clears their alarm lock-outs, with a result for each pump.

A pump that another transaction has locked is left to the outbox, so that it keeps no other waiting.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project, User
from apps.commands import pumps, queueing
from apps.commands.controller import Controller
from apps.commands.models import STOP, Command, Lockout, Source
from apps.commands.safety import CodeBook, Refused
from apps.core import ids, outbox, ticks
from apps.core.envelope import Cause
from apps.core.payloads import Payload
from apps.devices import stations
from apps.devices.models import Device, DeviceKind


class Outcome(models.TextChoices):
    QUEUED = "queued", _("Its stop is queued.")
    CLEARED = "cleared", _("Its alarm lock-out is cleared.")
    UNCHANGED = "unchanged", _("It had no alarm lock-out.")
    DEFERRED = "deferred", _("It was busy, and follows as soon as it is free.")
    REFUSED = "refused", _("The device's firmware lacks this command.")
    FAILED = "failed", _("Qapu failed on this pump, and has told the staff.")


@dataclass
class Result:
    device_id: str
    outcome: Outcome
    command_id: int | None = None


class DeferredStop(Payload, name="project.stop.deferred.v1", service="communication"):
    by: int
    source: str


class DeferredClearing(Payload, name="project.clearing.deferred.v1", service="communication"):
    by: int


def pump_ids(project: Project) -> list[str]:
    """A device that was swapped out stays in its project, but is at no motor."""
    devices = Device.objects.filter(project=project).exclude(kind=DeviceKind.WEATHER_STATION)
    at_motors = devices.exclude(is_active=False, station__swapped_from__isnull=False)
    return list(at_motors.order_by("pk").values_list("pk", flat=True))


def stop_all(project: Project, by: User, source: Source) -> list[Result]:
    """The caller has checked that `by` may command the project's pumps."""
    codes = CodeBook()

    def stop_group(device_ids: list[str]) -> list[Result]:
        with pumps.locked(device_ids, skip_locked=True) as controllers:
            swapped = stations.successors(device_ids)  # The deferred stop follows a swap that has just ended.
            free = [pump for pump in controllers.values() if pump.device_id not in swapped]
            stops = {pump.device_id: _stop(pump, by.pk, source, codes) for pump in free}
        busy = [device_id for device_id in device_ids if device_id not in stops]
        payloads = [DeferredStop(Cause.of_device(device_id), by=by.pk, source=source) for device_id in busy]
        outbox.add(*(outbox.Job("action", stop_deferred, payload) for payload in payloads))
        results = [Result(device_id, Outcome.DEFERRED) for device_id in busy]
        for device_id, stop in stops.items():
            results.append(Result(device_id, Outcome.QUEUED, stop.pk) if stop else Result(device_id, Outcome.REFUSED))
        return results

    return _in_groups("stop_all", pump_ids(project), stop_group)


def _stop(pump: Controller, by: int, source: str, codes: CodeBook) -> Command | None:
    now = timezone.now()
    stop = Command(device_id=pump.device_id, command_id=STOP, source=source, author_id=by, requested_by_id=by)
    stop.trace_id, stop.create_time, stop.wanted_time = ids.new_trace_id(), now, now
    try:
        codes.code_of(stop)
    except Refused:
        return None
    queueing.accept(stop, pump, now)
    return stop


def stop_deferred(request: DeferredStop) -> None:
    with pumps.locked_at_motor(request.device_id) as pump:
        _stop(pump, request.by, request.source, CodeBook())


def clear_alarms(project: Project, by: User) -> list[Result]:
    """The caller has checked that `by` may clear the lock-outs of the project's pumps."""
    now, all_ids = timezone.now(), pump_ids(project)
    alarms = Lockout.objects.filter(station__device__in=all_ids, kind=Lockout.Kind.ALARM, clear_time=None)
    locked_out = set(alarms.values_list("station__device", flat=True))

    def clear_group(device_ids: list[str]) -> list[Result]:
        with pumps.locked(locked_out.intersection(device_ids), skip_locked=True) as controllers:
            for pump in controllers.values():
                _clear(pump, by.pk, now)
        busy = locked_out.intersection(device_ids) - controllers.keys()
        payloads = [DeferredClearing(Cause.of_device(device_id), by=by.pk, produced_at=now) for device_id in busy]
        outbox.add(*(outbox.Job("action", clear_deferred, payload) for payload in payloads))
        outcomes = dict.fromkeys(controllers, Outcome.CLEARED) | dict.fromkeys(busy, Outcome.DEFERRED)
        return [Result(device_id, outcomes.get(device_id, Outcome.UNCHANGED)) for device_id in device_ids]

    return _in_groups("clear_alarms", all_ids, clear_group)


def _clear(pump: Controller, by: int, asked: datetime) -> None:
    """A lock-out that came after the request stays, as nobody has looked at it."""
    for lockout in pump.open_lockouts:
        if lockout.kind == Lockout.Kind.ALARM and lockout.create_time <= asked:
            pump.clear(lockout, by)


def clear_deferred(request: DeferredClearing) -> None:
    with pumps.locked_at_motor(request.device_id) as pump:
        _clear(pump, request.by, request.produced_at)


def _in_groups(name: str, device_ids: Collection[str], step: Callable[[list[str]], list[Result]]) -> list[Result]:
    results = {device_id: Result(device_id, Outcome.FAILED) for device_id in device_ids}

    def run(group: list[str]) -> None:
        with transaction.atomic():
            done = step(group)
        results.update({result.device_id: result for result in done})

    ticks.process_in_groups(name, list(device_ids), run)
    return list(results.values())
