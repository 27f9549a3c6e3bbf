"""Gives a project's member the use of a pump, and takes it away."""

from django.db import transaction
from django.utils.translation import gettext as _

from apps.accounts.models import Membership, Project, User
from apps.commands.models import Reason
from apps.core.envelope import Conflict
from apps.devices import ownership, stations
from apps.devices.field_errors import field_error
from apps.devices.models import Device, DeviceKind, PumpAssignment
from apps.handovers import rights


@transaction.atomic
def add(project: Project, user: User, device: Device) -> PumpAssignment:
    ownership.lock_person(user)
    ownership.lock(device)
    membership = project.members.filter(user=user, role=Membership.Role.MEMBER).first()
    if not membership:
        message = _("Pumps are assigned only to those whose role in the project is member.")
        raise field_error("user", message, code="not_a_member")
    if device.project_id != project.pk:
        raise field_error("device_id", _("This device is not in the project."), code="not_in_project")
    if device.kind == DeviceKind.WEATHER_STATION:
        raise field_error("device_id", Reason.NO_PUMP.label, code="no_pump")
    stations.check_not_swapped([device.pk])
    (station,) = stations.get_or_create([device.pk])
    assignment, is_new = PumpAssignment.objects.get_or_create(membership=membership, station=station)
    if not is_new:
        raise Conflict("ALREADY_ASSIGNED", _("This member has that pump already."))
    return assignment


@transaction.atomic
def remove(assignment: PumpAssignment) -> None:
    """The member's waiting starts and schedules on this pump end. A run keeps its planned stop."""
    user = ownership.lock_person(assignment.membership.user)
    device_ids = ownership.lock_all(Device.objects.filter(station__assignments=assignment.pk))
    PumpAssignment.objects.filter(pk=assignment.pk).delete()
    rights.end([user], device_ids)
