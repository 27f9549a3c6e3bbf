"""A device changes its owner, project or site."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts import projects, staff
from apps.accounts.events import AccessEnded
from apps.accounts.models import SYSTEM_ID, Membership, User
from apps.actions import alarms
from apps.automation.models import Automation
from apps.commands import pumps
from apps.commands.control import changes
from apps.commands.control.state import Origin
from apps.commands.controller import Controller
from apps.commands.models import STOP, Lockout, Reason, Source, Status
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices import events, installation_dates, invitations, ownership, stations
from apps.devices.models import Authority, Device, PumpAssignment, Site
from apps.handovers import protections, rights
from apps.rules.models import DeviceRuleState, RuleGroup


@transaction.atomic
def save(*devices: Device) -> None:
    """Store devices' settings. If a device leaves a project, the members lose it and its protections stay.

    Pass all of a transaction's devices in one call, so that their stations are locked at once and in order.
    """
    stored = Device.objects.in_bulk(ownership.lock_all(Device.objects.filter(pk__in=[each.pk for each in devices])))
    left_projects = {}
    for device in devices:
        device.save()
        old = stored.get(device.pk, device)
        if device.is_active and not old.is_active:
            stations.forget_swap(device.pk)
        if old.project_id not in (None, device.project_id):
            left_projects[device] = old.project_id
    # Other stations stay unlocked, so that a long import does not hold up the stops of running pumps.
    waiting = [device_id for device_id, pump in pumps.read(stored).items() if _waits_for_supply(pump)]
    members = {project_id: _members(project_id) for project_id in set(left_projects.values())}
    rights.lock_for_end(set().union(*members.values()), [*waiting, *(device.pk for device in left_projects)])
    for device, project_id in left_projects.items():
        protections.copy_from_project(device, project_id)
        PumpAssignment.objects.filter(station__device=device).delete()
    for device, project_id in left_projects.items():
        rights.end(members[project_id], [device.pk])
    pumps.reconcile(waiting)


def _waits_for_supply(pump: Controller) -> bool:
    """The device's settings say when such a pump resumes its run, or loses its lock-out."""
    return bool(pump.state.run and pump.state.run.cut_at) or any(each.clears_itself for each in pump.open_lockouts)


def _members(project_id: int | None) -> list[User]:
    return [member.user for member in Membership.objects.filter(project=project_id).select_related("user")]


@transaction.atomic
def move(device: Device, site: Site | None) -> None:
    """Put a device at one of its owner's sites, or at none. No start that was meant for its former site goes out."""
    ownership.lock(device)
    former = device.placements.filter(end_time=None).first()
    ownership.place(device, site)
    if former and former.site != site:
        with pumps.locked_one(device.pk) as pump:
            changes.cancel_resume(pump.state)
            pump.cancel_starts(Reason.WITHDRAWN, Status.FAILED)


@transaction.atomic
def accept_invitation(code: str, user: User) -> Authority | Membership:
    ownership.lock_new_owner(user)
    if device := invitations.find(code).device:
        ownership.lock(device)
    invitation = invitations.find(code)  # A handover may have come first.
    if not invitation.delete()[0]:
        invitations.find(code)  # Someone else with the code has come first, so this raises.
    if invitation.project:
        return projects.add_member(invitation.project, user, invitation.role)
    assert device
    if invitation.role != Authority.Role.OWNER:
        return ownership.grant(device, user, invitation.role, invitation.email)
    if not invitation.installed_since:
        give(device, user)
    elif staff.may_give_role(invitation.invited_by, user):
        installation_dates.install_since(device, user, None, invitation.installed_since)
    else:
        raise Conflict("GRANT_TO_SELF", str(staff.GRANT_TO_SELF))
    return device.authorities.get(user=user)


@transaction.atomic
def give(device: Device, owner: User) -> None:
    """Transfer the device or, if it has no owner, install it."""
    ownership.lock_new_owner(owner)
    ownership.lock(device)
    if ownership.owner_of(device):
        transfer(device, owner)
    else:
        ownership.install(device, owner)


@transaction.atomic
def transfer(device: Device, new_owner: User | None) -> None:
    """Remove all that the former owner named, shared or scheduled, but keep the protections."""
    if new_owner:
        ownership.lock_new_owner(new_owner)
    ownership.lock(device)
    if (old_owner := ownership.owner_of(device)) == new_owner:
        raise Conflict("IS_OWNER", _("This user owns the device already."))
    stations.lock([device.pk])
    project_id = device.project_id
    former_users = {*device.authorities.values_list("user", flat=True), *(user.pk for user in _members(project_id))}

    _end_commands_and_schedules(device)
    alarms.close_all(device)
    stations.forget_swap(device.pk)
    DeviceRuleState.objects.filter(device=device).delete()
    ownership.place(device, None)
    device.authorities.all().delete()
    device.invitations.all().delete()
    PumpAssignment.objects.filter(station__device=device).delete()
    device.name, device.project = "", None
    device.owned_since = timezone.now()
    device.rules_may_start = device.resume_after_power_cut = False
    device.save()
    ownership.record_owner(device, new_owner)
    if new_owner:
        device.authorities.create(user=new_owner, role=Authority.Role.OWNER)

    protections.transfer(device, new_owner, project_id)
    others = RuleGroup.objects.filter(stations__device=device).exclude(owner=new_owner or SYSTEM_ID)
    for group in others.exclude(pk__in=protections.all_groups()):
        group.stations.remove(*stations.get_or_create([device.pk]))
    cause = Cause.of_device(device.pk)
    publish(
        events.Transferred(cause, old=old_owner.pk if old_owner else None, new=new_owner.pk if new_owner else None),
        AccessEnded(cause, users=sorted(former_users)),
    )


def _end_commands_and_schedules(device: Device) -> None:
    """A pump that runs until a stop schedule's next time takes that as its planned end."""
    schedules = Automation.objects.filter(station__device=device)
    stop_times = schedules.filter(command=STOP).values_list("next_time", flat=True)
    with pumps.locked_one(device.pk) as pump:
        changes.cancel_resume(pump.state)
        others = [command for command in pump.waiting() if command.command_id != STOP]
        pump.finish_all(others, Status.FAILED, Reason.FORBIDDEN)
        origin = Origin(SYSTEM_ID, Source.AUTOMATION, pump.cause().trace_id)
        changes.forget_turn(pump.state, origin)
        run = pump.state.run
        next_stop = min(filter(None, stop_times), default=None)
        if run and next_stop and (not run.ends_at or next_stop < run.ends_at):
            changes.change_end(pump.state, origin, next_stop)
    schedules.delete()
    # Lock-outs stay, but their notes were the former owner's.
    Lockout.objects.filter(station__device=device, clear_time=None).exclude(kind=Lockout.Kind.RESTORE).update(note="")
