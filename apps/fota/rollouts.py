"""Starts, pauses and resumes rollouts, and takes them from wave to wave."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from apps.accounts.models import Project, User
from apps.core import locks, ticks
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices.field_errors import field_error
from apps.devices.models import Device
from apps.fota import events, updating
from apps.fota.models import FirmwareReport, Rollout, Target

State = Target.State
Status = Rollout.Status
ALLOWED_FROM = {
    "pause": [Status.RUNNING],
    "resume": [Status.PAUSED, Status.STOPPED],
    "cancel": [Status.RUNNING, Status.PAUSED, Status.STOPPED],
}


def choose(rollout: Rollout, listed: Collection[Device], project: Project | None, everyone: bool) -> list[Device]:
    """A wrong image can ruin a device, so one whose model is not recorded must be named."""
    image = rollout.image
    if not image.is_released:
        raise field_error("image", _("Release the image first."), code="not_released")
    for device in listed:
        if device.model_id not in (None, image.model_id):
            text = _("{device} is a {model}, and the image is for a {wanted}.")
            message = text.format(device=device.pk, model=device.model, wanted=image.model)
            raise field_error("devices", message, code="wrong_model")
    fleet = Device.objects.filter(model=image.model, is_active=True)
    if not everyone:
        fleet = fleet.filter(project=project) if project else fleet.none()
    chosen = list(dict.fromkeys([*listed, *fleet]))
    if not chosen:
        message = _("Name some devices, or a project or fleet that has a {}.").format(image.model)
        raise field_error("devices", message, code="required")
    if busy := Target.objects.filter(device__in=chosen, state__in=Target.OPEN).first():
        text = _("{device} is in rollout {rollout}; finish or cancel that.")
        message = text.format(device=busy.device_id, rollout=busy.rollout_id)
        raise field_error("devices", message, code="in_other_rollout")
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
        locked = Rollout.objects.select_for_update()
        rollout.refresh_from_db(fields=["status", "wave", "wave_size"], from_queryset=locked)
        yield


def change(rollout: Rollout, verb: str) -> None:
    """Pause, resume or cancel."""
    refusal = {
        "pause": _("A rollout that is {} cannot pause."),
        "resume": _("A rollout that is {} cannot resume."),
        "cancel": _("A rollout that is {} cannot cancel."),
    }[verb]
    with _locked(rollout):
        if rollout.status not in ALLOWED_FROM[verb]:
            message = refusal.format(rollout.get_status_display().lower())
            raise Conflict("WRONG_STATE", message, details={"status": rollout.status})
        if verb != "resume":
            _halt(rollout, Status.PAUSED if verb == "pause" else Status.CANCELLED)
            return
        if not rollout.image.is_released:
            raise Conflict("NOT_RELEASED", _("Release the image first."))
        if rollout.status == Status.STOPPED:  # A person has looked at that wave's failures, so they no longer count.
            rollout.wave_size = 0
        rollout.status = Status.RUNNING
        rollout.save()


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
        detail = gettext_noop("The rollout was cancelled.")
        rollout.targets.filter(state=State.WAITING).update(state=State.SKIPPED, detail=detail)


def _under_way(rollout: Rollout) -> QuerySet[Target]:
    return rollout.targets.filter(state__in=Target.UNDER_WAY).select_related("command", "device")


def advance_all(now: datetime) -> None:
    with locks.for_session(locks.Lock.ROLLOUTS) as is_ours:
        if not is_ours:
            return
        FirmwareReport.objects.exclude(target__state__in=Target.UNDER_WAY).delete()
        alive = Q(status=Status.RUNNING) | Q(pk__in=Target.objects.filter(state=State.BURNING).values("rollout"))
        due = Rollout.objects.filter(alive).select_related("image").defer("image__content")
        ticks.process_due("rollouts", due, lambda rollout: _advance(rollout, now), seconds=math.inf)


def _advance(rollout: Rollout, now: datetime) -> None:
    """Each device has its own short transaction, because a stop for that device has to wait for it."""
    states = dict(_under_way(rollout).order_by("pk").values_list("pk", "state"))
    # Devices that may burn come last, so that the others' failures can stop the rollout first.
    for pk in sorted(states, key=lambda pk: states[pk] == State.DOWNLOADED):
        with _locked(rollout):
            _halt_if_needed(rollout)
            if target := _under_way(rollout).filter(pk=pk).first():
                updating.advance(target, now)
    with _locked(rollout):
        _halt_if_needed(rollout)
        if rollout.status != Status.RUNNING:
            return
        waiting = rollout.targets.filter(state=State.WAITING).select_related("device").order_by("id")
        # Devices of the current wave still wait if their pump is running, or if a pause has put them back.
        wave = list(waiting.filter(wave=rollout.wave)) if rollout.wave_size else []
        if not wave and not _under_way(rollout).exists():
            wave = _next_wave(rollout, waiting)
    for target in wave:
        with _locked(rollout):
            if rollout.status == Status.RUNNING:
                updating.begin(target, now)


def _halt_if_needed(rollout: Rollout) -> None:
    """Stop if too much of the wave has failed, not counting skipped devices. Pause if the image was withdrawn."""
    if rollout.status != Status.RUNNING:
        if rollout.targets.filter(state=State.DOWNLOADED).exists():  # Its burn command was never sent.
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
    """A wave is at most as large as the number of devices already updated, so skipped devices do not enlarge it."""
    updated = rollout.targets.filter(state=State.UPDATED).count()
    size = max(rollout.first_wave, min(updated, rollout.largest_wave))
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
