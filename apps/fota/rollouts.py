"""Starts, pauses and resumes rollouts, and takes them from wave to wave."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils.translation import gettext

from apps.accounts.models import Project, User
from apps.core import locks, ticks
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices.models import Device
from apps.fota import events, updating
from apps.fota.models import Report, Rollout, Target

State = Target.State
Status = Rollout.Status


def choose(rollout: Rollout, listed: Collection[Device], project: Project | None, everyone: bool) -> list[Device]:
    """A wrong image can ruin a device, so one whose model is not recorded must be named."""
    image = rollout.image
    if not image.is_released:
        raise ValidationError({"image": gettext("Release the image first.")})
    if wrong := [device for device in listed if device.model_id not in (None, image.model_id)]:
        raise ValidationError(
            {
                "devices": gettext("{} is a {}, and the image is for a {}.").format(
                    wrong[0].pk, wrong[0].model, image.model
                )
            }
        )
    fleet = Device.objects.filter(model=image.model, is_active=True)
    chosen = list(dict.fromkeys([*listed, *(fleet if everyone else fleet.filter(project=project) if project else ())]))
    if not chosen:
        raise ValidationError(
            {"devices": gettext("Name some devices, or a project or fleet that has a {}.").format(image.model)}
        )
    if busy := Target.objects.filter(device__in=chosen, state__in=Target.OPEN).first():
        raise ValidationError(
            {"devices": gettext("{} is in rollout {}; finish or cancel that.").format(busy.device_id, busy.rollout_id)}
        )
    return chosen


@transaction.atomic
def start(rollout: Rollout, devices: list[Device], by: User) -> None:
    rollout.created_by = by
    rollout.save()
    Target.objects.bulk_create(Target(rollout=rollout, device=device) for device in devices)


def counts(rollout: Rollout) -> dict[str, int]:
    return dict.fromkeys(State.values, 0) | dict(rollout.targets.values_list("state").annotate(Count("id")))


@contextmanager
def _locked(rollout: Rollout) -> Iterator[None]:
    with transaction.atomic():
        rollout.refresh_from_db(
            fields=["status", "wave", "wave_size"], from_queryset=Rollout.objects.select_for_update()
        )
        yield


def change(rollout: Rollout, verb: str) -> None:
    """Pause, resume or cancel."""
    allowed = {"pause": [Status.RUNNING], "resume": [Status.PAUSED, Status.STOPPED]}
    with _locked(rollout):
        if rollout.status not in allowed.get(verb, [Status.RUNNING, Status.PAUSED, Status.STOPPED]):
            raise Conflict("WRONG_STATE", f"A rollout that is {rollout.status} cannot {verb}.")
        if verb != "resume":
            return _halt(rollout, Status.PAUSED if verb == "pause" else Status.CANCELLED)
        if rollout.status == Status.STOPPED:  # a person has looked at that wave's failures
            rollout.wave_size = 0
        if not rollout.image.is_released:
            raise Conflict("NOT_RELEASED", "Release the image first.")
        rollout.status = Status.RUNNING
        return rollout.save()


def _halt(rollout: Rollout, status: Status) -> None:
    """Nothing more is sent. A device that may have begun to burn is followed to its end."""
    rollout.status = status
    rollout.save()
    for target in _under_way(rollout).order_by("device_id"):
        if updating.withdraw(target) or not (target.command and target.state == State.BURNING):
            target.state, target.command = State.WAITING, None
            target.save()
    rollout.targets.filter(state=State.WAITING).exclude(deadline=None).update(deadline=None, detail="")
    if status == Status.CANCELLED:
        rollout.targets.filter(state=State.WAITING).update(state=State.SKIPPED, detail="The rollout was cancelled.")


def _under_way(rollout: Rollout) -> QuerySet[Target]:
    return rollout.targets.filter(state__in=Target.UNDER_WAY).select_related("command", "device")


def advance_all(now: datetime) -> None:
    with locks.for_session(locks.Lock.ROLLOUTS) as is_ours:
        if not is_ours:
            return
        Report.objects.exclude(target__state__in=Target.UNDER_WAY).delete()
        alive = Q(status=Status.RUNNING) | Q(pk__in=Target.objects.filter(state=State.BURNING).values("rollout"))
        due = Rollout.objects.filter(alive).select_related("image").defer("image__content")
        ticks.process_due("rollouts", due, lambda rollout: _advance(rollout, now), seconds=math.inf)


def _advance(rollout: Rollout, now: datetime) -> None:
    """A transaction for each device, since a stop for that device waits for it. Those that may burn come last."""
    for _, pk in sorted(
        (state == State.DOWNLOADED, pk) for state, pk in _under_way(rollout).values_list("state", "pk")
    ):
        with _locked(rollout):
            _check(rollout)
            if target := _under_way(rollout).filter(pk=pk).first():
                updating.advance(target, now)
    with _locked(rollout):
        _check(rollout)
        if rollout.status != Status.RUNNING:
            return
        waiting = rollout.targets.filter(state=State.WAITING).select_related("device").order_by("id")
        # Of the present wave, those wait whose pump runs, or whom a pause has sent back.
        wave = list(waiting.filter(wave=rollout.wave)) if rollout.wave_size else []
        if not wave and not _under_way(rollout).exists():
            wave = _next_wave(rollout, waiting)
    for target in wave:
        with _locked(rollout):
            if rollout.status == Status.RUNNING:
                updating.begin(target, now)


def _check(rollout: Rollout) -> None:
    """Against the limit counts the share of the wave that has failed, leaving out those that were skipped."""
    if rollout.status != Status.RUNNING:
        if rollout.targets.filter(state=State.DOWNLOADED).exists():  # its burn never left
            _halt(rollout, Status(rollout.status))
        return
    ended = dict(rollout.targets.filter(wave=rollout.wave).values_list("state").annotate(Count("id")))
    failed, tried = ended.get(State.FAILED, 0), rollout.wave_size - ended.get(State.SKIPPED, 0)
    if rollout.wave_size and 100 * failed > rollout.failure_limit_pct * tried:
        _halt(rollout, Status.STOPPED)
        publish(events.Stopped(Cause(), rollout_id=rollout.pk, wave=rollout.wave, failed=failed, of=tried))
    elif not rollout.image.is_released:
        _halt(rollout, Status.PAUSED)


def _next_wave(rollout: Rollout, waiting: QuerySet[Target]) -> list[Target]:
    """A wave is only as large as the number that have proved the image, so a wave of skipped ones proves nothing."""
    proved = rollout.targets.filter(state=State.UPDATED).count()
    size = max(rollout.first_wave, min(proved, rollout.largest_wave))
    wave = list(waiting[:size])
    if wave:
        rollout.wave, rollout.wave_size = rollout.wave + 1, len(wave)
        waiting.filter(pk__in=[target.pk for target in wave]).update(wave=rollout.wave)
        publish(events.WaveBegun(Cause(), rollout_id=rollout.pk, wave=rollout.wave, devices=len(wave)))
    else:
        rollout.status = Status.FINISHED
        publish(events.Finished(Cause(), rollout_id=rollout.pk, devices=counts(rollout)))
    rollout.save()
    return wave
