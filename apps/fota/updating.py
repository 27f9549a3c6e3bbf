"""One device's update: download, MD5 check, burn, and confirmation by the version that it reports."""

from datetime import datetime, timedelta

from apps.accounts.models import SYSTEM_ID, User
from apps.commands import lockouts, queueing
from apps.commands.models import BURN, DOWNLOAD, START, Command, CommandType, Lockout, Reason, Source, Status
from apps.commands.safety import Refused
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish
from apps.devices import inventory, stations
from apps.devices.models import DeviceContact
from apps.fota import events, images
from apps.fota.models import Report, Target

State = Target.State
BURN_PATIENCE = timedelta(minutes=2)  # a burn that waits locks the pump out
NEVER_ARRIVED = (Status.FAILED, Status.EXPIRED, Status.SUPERSEDED)


def begin(target: Target, now: datetime) -> None:
    """Ask for the download. While the pump runs or the version is unknown, the device waits for a later tick."""
    rollout = target.rollout
    target.wave = rollout.wave
    version = inventory.firmware_of(target.device_id)
    if version == rollout.image.version:
        return _end(target, State.SKIPPED, "It runs this version already.")
    try:
        _ask(target, DOWNLOAD, FW_ID=rollout.image_id)
    except Refused as refused:
        if refused.reason == Reason.PUMP_RUNNING:
            return _wait_to_begin(target, "Its pump is not known to be off.", now)
        if refused.reason == Reason.UNSUPPORTED and version is None:
            return _wait_to_begin(target, "It has not reported its version.", now)
        return _end(target, State.SKIPPED, refused.error.message)
    target.state, target.detail = State.DOWNLOADING, ""
    target.deadline = now + timedelta(seconds=rollout.deadline_sec)
    return target.save()


def _wait_to_begin(target: Target, cause: str, now: datetime) -> None:
    if target.deadline and now >= target.deadline:
        _end(target, State.SKIPPED, f"{cause} The deadline has passed.")
    elif not target.deadline or target.detail != cause:
        target.detail = cause
        target.deadline = target.deadline or now + timedelta(seconds=target.rollout.deadline_sec)
        target.save()


def advance(target: Target, now: datetime) -> None:
    reports = list(target.reports.order_by("id"))
    Report.objects.filter(pk__in=[report.pk for report in reports]).delete()
    if target.state == State.DOWNLOADING:
        _await_download(target, reports, now)
    elif target.state == State.BURNING:
        _await_version(target, reports, now)
    elif target.state == State.DOWNLOADED:  # a tick after its report, so that the wave's other failures count first
        _burn(target, now)


def _await_download(target: Target, reports: list[Report], now: datetime) -> None:
    image, command = target.rollout.image, target.command
    assert command
    assert target.deadline
    if report := next((r for r in reversed(reports) if r.type == "FOTA_Download" and r.image_id == image.pk), None):
        if report.status != 1:
            return _end(target, State.FAILED, "The device reports that its download failed.")
        if (report.md5 or "").lower() not in (image.md5, images.padded_md5(bytes(image.content))):
            return _end(target, State.FAILED, f"The device's MD5 is {report.md5}, and the image's {image.md5}.")
        target.state, target.detail = State.DOWNLOADED, "It burns once its pump is known to stand."
        target.deadline = now + timedelta(seconds=target.rollout.deadline_sec)
        return target.save()
    if command.status == Status.NACKED:
        return _end(target, State.FAILED, "The device refused to download.")
    if command.status == Status.FAILED and command.reason in (Reason.PUMP_RUNNING, Reason.UNSUPPORTED):
        target.state, target.command = State.WAITING, None  # refused at sending; `begin` waits or skips
        return target.save()
    if now >= target.deadline or command.status in NEVER_ARRIVED:
        withdraw(target)
        problem = "No download was reported in time." if command.sends else "The device could not be reached."
        return _end(target, State.FAILED, problem)
    return None


def _burn(target: Target, now: datetime) -> None:
    assert target.deadline
    if now >= target.deadline:
        return _end(target, State.SKIPPED, "Its pump did not stand, or it could not be called, in time.")
    last = target.command
    if last and last.command_id == BURN and not _was_heard_since(target, last.update_time):
        return None
    stations.lock([target.device_id])
    if Command.objects.filter(device=target.device_id, command=START, status=Status.QUEUED).exists():
        return None
    try:
        _ask(target, BURN)  # motor safety refuses it unless the pump is known to stand
    except Refused as refused:
        return None if refused.reason == Reason.PUMP_RUNNING else _end(target, State.SKIPPED, refused.error.message)
    target.state, target.detail = State.BURNING, ""
    return target.save()


def _await_version(target: Target, reports: list[Report], now: datetime) -> None:
    wanted, command = target.rollout.image.version, target.command
    assert command
    if inventory.firmware_of(target.device_id) == wanted:
        withdraw(target)
        return _end(target, State.UPDATED)
    if not command.sent_time:
        if command.status in NEVER_ARRIVED or (now - command.create_time > BURN_PATIENCE and withdraw(target)):
            target.state = State.DOWNLOADED
            target.save()
        return None
    if command.status == Status.NACKED:
        return _end(target, State.FAILED, "The device refused to burn.")
    after = [r for r in reports if r.create_time >= command.sent_time and r.type != "FOTA_Download" and r.version]
    if after and after[-1].version != wanted:
        if any(report.type == "Online" for report in after):  # it has restarted and is well, so its pump may run
            lockouts.clear_kind([target.device_id], Lockout.Kind.BURN)
        return _end(target, State.FAILED, f"After the burn it reports version {after[-1].version}.")
    if now - command.sent_time >= timedelta(seconds=target.rollout.deadline_sec):
        return _end(target, State.FAILED, "After the burn it has not reported the new version.")
    return None


def withdraw(target: Target) -> bool:
    """Take back the target's command. False if it may have arrived."""
    if not target.command:
        return True
    queueing.withdraw(target.command)
    return not target.command.sends


def _ask(target: Target, name: str, **parameters: int) -> None:
    kind, system = CommandType.objects.get(pk=name), User.objects.get(pk=SYSTEM_ID)
    target.command = queueing.request(target.device, kind, system, Source.SYSTEM, parameters)


def _was_heard_since(target: Target, time: datetime) -> bool:
    return DeviceContact.objects.filter(device=target.device_id, last_seen__gt=time).exists()


def _end(target: Target, state: State, detail: str = "") -> None:
    target.state, target.detail = state, detail[:200]
    target.save()
    cause = Cause.of_device(target.device_id)
    if state == State.FAILED:
        publish(events.Failed(cause, Error("UPDATE_FAILED", detail, retryable=False), rollout_id=target.rollout_id))
    elif state == State.UPDATED:
        publish(events.Updated(cause, rollout_id=target.rollout_id, version=target.rollout.image.version))
