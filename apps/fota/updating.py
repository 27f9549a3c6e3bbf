"""One device's update: download, MD5 check, burn, and confirmation by the version that it reports."""

from datetime import datetime, timedelta

from django.utils.translation import gettext_noop

from apps.accounts.models import SYSTEM_ID, User
from apps.commands import lockouts, queueing
from apps.commands.models import BURN, DOWNLOAD, START, Command, CommandType, Lockout, Reason, Source, Status
from apps.commands.safety import Refused
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish
from apps.devices import inventory, stations
from apps.devices.models import DeviceContact
from apps.fota import events, images
from apps.fota.models import FirmwareReport, Target

State = Target.State
LONGEST_BURN_WAIT = timedelta(minutes=2)  # A queued burn locks the pump out, so it is withdrawn after this long.
NEVER_ARRIVED = (Status.FAILED, Status.EXPIRED, Status.SUPERSEDED)


def begin(target: Target, now: datetime) -> None:
    """Ask for the download. While the pump runs or the version is unknown, the device waits for a later tick."""
    rollout = target.rollout
    target.wave = rollout.wave
    version = inventory.firmware_of(target.device_id)
    if version == rollout.image.version:
        _end(target, State.SKIPPED, gettext_noop("It runs this version already."))
        return
    try:
        _request_command(target, DOWNLOAD, FW_ID=rollout.image_id)
    except Refused as refused:
        if refused.reason == Reason.PUMP_RUNNING:
            _wait_to_begin(target, gettext_noop("Its pump is not known to be off."), now)
        elif refused.reason == Reason.UNSUPPORTED and version is None:
            _wait_to_begin(target, gettext_noop("It has not reported its version."), now)
        else:
            _end(target, State.SKIPPED, refused.error.message)
    else:
        _begin_phase(target, State.DOWNLOADING, "", now)


def _begin_phase(target: Target, state: State, detail: str, now: datetime) -> None:
    target.state, target.detail = state, detail
    target.deadline = now + timedelta(seconds=target.rollout.deadline_sec)
    target.save()


def _wait_to_begin(target: Target, cause: str, now: datetime) -> None:
    if target.deadline and now >= target.deadline:
        _end(target, State.SKIPPED, f"{cause} The deadline has passed.")
    elif not target.deadline or target.detail != cause:
        target.detail = cause
        target.deadline = target.deadline or now + timedelta(seconds=target.rollout.deadline_sec)
        target.save()


def advance(target: Target, now: datetime) -> None:
    reports = list(target.reports.order_by("id"))
    FirmwareReport.objects.filter(pk__in=[report.pk for report in reports]).delete()
    if reports and target.command:  # It may have been sent, and have caused these reports, since it was read.
        target.command.refresh_from_db()
    if target.state == State.DOWNLOADING:
        _await_download(target, reports, now)
    elif target.state == State.BURNING:
        _await_version(target, reports, now)
    elif target.state == State.DOWNLOADED:  # This is a tick after its report, so the wave's other failures count first.
        _burn(target, now)


def _await_download(target: Target, reports: list[FirmwareReport], now: datetime) -> None:
    image, command = target.rollout.image, target.command
    assert command
    assert target.deadline
    downloads = [report for report in reports if report.type == "FOTA_Download" and report.image_id == image.pk]
    if downloads:
        _check_download(target, downloads[-1], now)
    elif command.status == Status.NACKED:
        _end(target, State.FAILED, gettext_noop("The device refused to download."))
    elif command.status == Status.FAILED and command.reason in (Reason.PUMP_RUNNING, Reason.UNSUPPORTED):
        target.state, target.command = State.WAITING, None  # It was refused at sending, so `begin` decides again.
        target.save()
    elif now >= target.deadline or command.status in NEVER_ARRIVED:
        withdraw(target)
        if command.sends:
            _end(target, State.FAILED, gettext_noop("No download was reported in time."))
        else:
            _end(target, State.FAILED, gettext_noop("The device could not be reached."))


def _check_download(target: Target, report: FirmwareReport, now: datetime) -> None:
    image = target.rollout.image
    if report.status != 1:
        _end(target, State.FAILED, gettext_noop("The device reports that its download failed."))
    elif (report.md5 or "").lower() not in (image.md5, images.padded_md5(bytes(image.content))):
        _end(target, State.FAILED, f"The device's MD5 is {report.md5}, and the image's {image.md5}.")
    else:
        _begin_phase(target, State.DOWNLOADED, gettext_noop("It burns once its pump is known to be off."), now)


def _burn(target: Target, now: datetime) -> None:
    assert target.deadline
    if now >= target.deadline:
        _end(target, State.SKIPPED, gettext_noop("Its pump was not off, or it could not be called, in time."))
        return
    last = target.command
    if last and last.command_id == BURN and not _has_reported_since(target, last.update_time):
        return  # The last burn did not reach it, and each try locks the pump out.
    stations.lock([target.device_id])
    if Command.objects.filter(device=target.device_id, command=START, status=Status.QUEUED).exists():
        return
    try:
        _request_command(target, BURN)  # Motor safety refuses it unless the pump is known to be off.
    except Refused as refused:
        if refused.reason != Reason.PUMP_RUNNING:
            _end(target, State.SKIPPED, refused.error.message)
    else:
        target.state, target.detail = State.BURNING, ""
        target.save()


def _await_version(target: Target, reports: list[FirmwareReport], now: datetime) -> None:
    wanted, command = target.rollout.image.version, target.command
    assert command
    if inventory.firmware_of(target.device_id) == wanted:
        withdraw(target)
        _end(target, State.UPDATED)
        return
    if not command.sent_time:
        if command.status in NEVER_ARRIVED or (now - command.create_time > LONGEST_BURN_WAIT and withdraw(target)):
            target.state = State.DOWNLOADED
            target.save()
        return
    after = [r for r in reports if r.create_time >= command.sent_time and r.type != "FOTA_Download" and r.version]
    if command.status == Status.NACKED:
        _end(target, State.FAILED, gettext_noop("The device refused to burn."))
    elif after and after[-1].version != wanted:
        if any(report.type == "Online" for report in after):  # It has restarted and works, so its pump may run.
            lockouts.clear_kind([target.device_id], Lockout.Kind.BURN)
        _end(target, State.FAILED, f"After the burn it reports version {after[-1].version}.")
    elif now - command.sent_time >= timedelta(seconds=target.rollout.deadline_sec):
        _end(target, State.FAILED, gettext_noop("After the burn it has not reported the new version."))


def withdraw(target: Target) -> bool:
    """Take back the target's command. False if it may have arrived."""
    if not target.command:
        return True
    queueing.withdraw(target.command)
    return not target.command.sends


def _request_command(target: Target, name: str, **parameters: int) -> None:
    kind, system = CommandType.objects.get(pk=name), User.objects.get(pk=SYSTEM_ID)
    target.command = queueing.request(target.device, kind, system, Source.SYSTEM, parameters)


def _has_reported_since(target: Target, time: datetime) -> bool:
    return DeviceContact.objects.filter(device=target.device_id, last_seen__gt=time).exists()


def _end(target: Target, state: State, detail: str = "") -> None:
    target.state, target.detail = state, detail[:200]
    target.save()
    cause = Cause.of_device(target.device_id)
    if state == State.FAILED:
        publish(events.Failed(cause, Error("UPDATE_FAILED", detail, retryable=False), rollout_id=target.rollout_id))
    elif state == State.UPDATED:
        publish(events.Updated(cause, rollout_id=target.rollout_id, version=target.rollout.image.version))
