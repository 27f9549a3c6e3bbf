"""Puts the SIMs of an imported table into the devices on their rows."""

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.core import locks
from apps.devices import inventory
from apps.devices.models import SimAssignment


class SimPairing:
    """A file pairs only free devices and SIMs, because changing a SIM could send one pump's commands to another."""

    def __init__(self) -> None:
        self.sim_by_device: dict[str, str] = {}
        self.device_by_sim: dict[str, str] = {}

    def add(self, device_id: str, iccid: str) -> bool:
        """Returns whether the pair is new."""
        if self.sim_by_device.get(device_id, iccid) != iccid or self.device_by_sim.get(iccid, device_id) != device_id:
            raise ValidationError(_("An earlier line pairs this device or this SIM with another."))
        if device_id in self.sim_by_device or _is_paired(device_id, iccid):
            return False
        self.sim_by_device[device_id] = iccid
        self.device_by_sim[iccid] = device_id
        return True

    def save(self) -> None:
        if not self.sim_by_device:
            return
        locks.hold_devices(list(self.sim_by_device))
        locks.hold(locks.Lock.INVENTORY)
        for device_id, iccid in self.sim_by_device.items():
            if not _is_paired(device_id, iccid):  # A packet may have paired either since `add`.
                inventory.assign_sim(device_id, iccid, timezone.now())


def _is_paired(device_id: str, iccid: str) -> bool:
    """Raises if either is paired with another."""
    assignment = SimAssignment.objects.filter(Q(device=device_id) | Q(sim=iccid), end_time=None).first()
    if assignment and (assignment.device_id, assignment.sim_id) != (device_id, iccid):
        advice = _("SIM {sim} is in device {device}. A file cannot change that; a packet from the new SIM does.")
        raise ValidationError(advice.format(sim=assignment.sim_id, device=assignment.device_id))
    return bool(assignment)
