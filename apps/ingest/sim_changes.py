"""Changes of SIM that wait for staff: a device's id came from another address than its SIM's, with another ICCID.

Either the SIM was really changed, or another modem uses the id. Only a person can know which.
"""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.commands import lockouts
from apps.commands.models import Lockout
from apps.core import locks
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices import addresses, inventory
from apps.devices.models import DeviceContact, Sim
from apps.ingest import events
from apps.ingest.models import RefusedPacket


def packets() -> QuerySet[RefusedPacket]:
    return RefusedPacket.objects.exclude(new_iccid=None)


def waiting() -> QuerySet[RefusedPacket]:
    """The newest packet for each device, ICCID and address."""
    newest = packets().values("device_id", "new_iccid", "address").annotate(newest=Max("id")).values("newest")
    return RefusedPacket.objects.filter(pk__in=newest)


@transaction.atomic
def confirm(packet: RefusedPacket, by: User, *, is_static: bool | None) -> Sim:
    """Give the device the SIM that the packet names, and have its commands go to the address that it came from.

    `is_static` says whether that address is the SIM's static one. It may be None if the SIM has one on record.
    """
    device_id = str(packet.device_id)
    address = str(packet.address)
    locks.hold_devices([device_id])
    locks.hold(locks.Lock.INVENTORY)
    same = packets().filter(device_id=device_id, new_iccid=packet.new_iccid, address=address)
    if not (newest := same.order_by("id").last()):
        raise Conflict("NOT_WAITING", _("This packet names no pending change of SIM."))
    has_other_sim = inventory.sim_of(device_id) != newest.new_iccid
    if has_other_sim and DeviceContact.objects.filter(device=device_id, last_seen__gt=newest.create_time).exists():
        raise Conflict("OLD_SIM_IN_USE", _("The device has reported with its old SIM since this packet."))

    sim = _get_or_create_sim(str(newest.new_iccid), address, is_static=is_static)
    if taken_from := inventory.assign_sim(device_id, sim.pk, timezone.now()):
        lockouts.add(taken_from, Lockout.Kind.SIM_CHANGE)
    if has_other_sim:
        addresses.record_confirmed(device_id, address, newest.create_time)
    lockouts.clear_kind([device_id], Lockout.Kind.SIM_CHANGE, by.pk)
    packets().filter(device_id=device_id).update(new_iccid=None)
    publish(events.SimConfirmed(Cause.of_device(device_id), iccid=sim.pk, address=address, by=by.pk))
    return sim


def _get_or_create_sim(iccid: str, address: str, *, is_static: bool | None) -> Sim:
    wrong_address = _("{address} is the static address of SIM {iccid}.")
    if holder := Sim.objects.filter(static_ip=address).exclude(pk=iccid).first():
        raise Conflict("WRONG_ADDRESS", wrong_address.format(address=address, iccid=holder.pk))
    sim, _created = Sim.objects.get_or_create(pk=iccid)
    if sim.static_ip not in (None, address):
        raise Conflict("WRONG_ADDRESS", wrong_address.format(address=sim.static_ip, iccid=sim.pk))
    if not sim.static_ip and is_static is None:
        message = _("Say whether {address} is this SIM's static address.").format(address=address)
        raise ValidationError({"is_static": ValidationError(message, code="required")})
    if is_static:
        sim.static_ip = address
        sim.save()
    return sim
