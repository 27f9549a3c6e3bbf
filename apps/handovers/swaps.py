"""Swaps a broken device for a new one. The motor's station, with its rules and schedules, gets the new device."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.actions import alarms
from apps.automation.models import Automation
from apps.commands import pumps
from apps.commands.control import changes
from apps.commands.models import Lockout, Reason, Status
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices import events, ownership, stations
from apps.devices.models import Authority, Device, Placement, Station, Swap
from apps.notes.models import Note
from apps.pipeline.models import SynthesisAssignment
from apps.rules.models import DeviceRuleState
from apps.telemetry import history

COPIED_SETTINGS = (
    "name",
    "project_id",
    "time_zone",
    "ct_ratio",
    "energy_mode",
    "max_power_kw",
    "rain_mode",
    "rest_sec",
    "start_sec",
    "resume_after_power_cut",
    "rules_may_start",
    "notify_offline",
)
DEVICE_LOCKOUTS = (Lockout.Kind.BURN, Lockout.Kind.SIM_CHANGE)  # These stay with the old device, not with the motor.


@transaction.atomic
def swap(old: Device, new: Device) -> None:
    """The old device stays its owner's and its project's: they still need its evidence, and its last day and month."""
    for device in sorted((old, new), key=lambda device: device.pk):
        ownership.lock(device)
    placement = old.placements.filter(end_time=None).first()
    if not placement:
        raise Conflict("NO_SITE", _("Put the old device at a site first, which will keep its history."))
    if new.authorities.exists():
        raise Conflict("HAS_OWNER", _("The new device is somebody's already."))
    if old.kind and new.kind and old.kind != new.kind:
        raise Conflict("OTHER_KIND", _("One of these devices is a pump's, and the other a weather station."))
    station_ids = stations.lock([old.pk, new.pk])

    alarms.close_all(old)
    alarms.close_all(new)
    DeviceRuleState.objects.filter(device__in=[old, new]).delete()
    _cancel_commands(old, new)
    _move_station(old, new, motor=station_ids[old.pk], spare=station_ids[new.pk])
    _keep_notes_and_formulas(old, new, placement)
    publish(events.Replaced(Cause.of_device(old.pk), new=new.pk, site=placement.site_id, owned_since=old.owned_since))
    _move_people_and_settings(old, new, placement)
    pumps.reconcile([new.pk])  # This queues a pending stop for the new device.


def _cancel_commands(old: Device, new: Device) -> None:
    """End both devices' commands, so that none that was meant for the test bench reaches the motor."""
    with pumps.locked([old.pk, new.pk]) as controllers:
        for pump in controllers.values():
            pump.finish_all(pump.commands, Status.SUPERSEDED, Reason.SWAPPED)
            pump.is_detached = True
        changes.swap(controllers[old.pk].state, timezone.now())


def _move_station(old: Device, new: Device, *, motor: int, spare: int) -> None:
    """Merge what staff prepared on the new device's station (`spare`) into the motor's, and give that the device."""
    old_lockouts = list(Lockout.objects.filter(station=motor, kind__in=DEVICE_LOCKOUTS).values_list("pk", flat=True))
    Lockout.objects.filter(station=spare).update(station=motor)
    Automation.objects.filter(station=spare).update(station=motor)
    Station.objects.get(pk=motor).rule_groups.add(*Station.objects.get(pk=spare).rule_groups.all())
    Station.objects.filter(pk=spare).delete()

    Station.objects.filter(pk=motor).update(device=new, update_time=timezone.now())
    old_station = Station.objects.create(device=old, swapped_from_id=motor)
    Lockout.objects.filter(pk__in=old_lockouts).update(station=old_station)
    with pumps.locked_one(old.pk) as pump:
        for kind in DEVICE_LOCKOUTS:
            pump.clear_all(kind)


def _keep_notes_and_formulas(old: Device, new: Device, placement: Placement) -> None:
    """Formulas describe the well, and rules use them, so they are copied. A calibration is not."""
    notes = Note.objects.filter(device=old, create_time__gte=old.owned_since or history.BEGINNING)
    notes.update(device=None, site=placement.site_id)
    for each in SynthesisAssignment.objects.filter(device=old).order_by("update_time", "id"):
        same = {"priority": each.priority, "is_active": each.is_active}
        SynthesisAssignment.objects.update_or_create(device=new, rule=each.rule, defaults=same)


def _move_people_and_settings(old: Device, new: Device, placement: Placement) -> None:
    for name in COPIED_SETTINGS:
        setattr(new, name, getattr(old, name))
    new.invitations.all().delete()
    old.invitations.all().delete()
    old.authorities.update(device=new)
    old.authorities.create(user=placement.site.owner, role=Authority.Role.OWNER)
    old.equipment.update(device=new)
    ownership.place(old, None)
    old.is_active = False
    new.is_active = True
    new.owned_since = timezone.now()
    new.kind = new.kind or old.kind
    old.save()
    new.save()
    Swap.objects.create(old=old, new=new, time=new.owned_since)
    ownership.record_owner(new, placement.site.owner)
    ownership.place(new, placement.site)
