"""Where a device can be called. A command names no device, so the address alone decides which motor starts."""

from collections.abc import Collection
from datetime import datetime, timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings

from apps.core import sql
from apps.devices.models import AddressUse, DeviceContact, Sim

MAX_ADDRESS_AGE = timedelta(minutes=65)  # After this long, the network may have given a dynamic address to another SIM.

# For each device: its SIM's static address or else its last one, and when it and any other device last used that
CANDIDATES = """
    SELECT k.device_id, host(a.address), sim.static_ip IS NOT NULL,
        (SELECT last_seen FROM address_uses u WHERE u.address = a.address AND u.device_id = k.device_id),
        (SELECT max(last_seen) FROM address_uses u
            WHERE u.address = a.address AND ltrim(u.device_id, '?') <> k.device_id),
        EXISTS (SELECT FROM sims WHERE static_ip = a.address)
    FROM unnest(%s::varchar[]) AS k(device_id)
    LEFT JOIN sim_assignments s ON s.device_id = k.device_id AND s.end_time IS NULL
    LEFT JOIN sims sim ON sim.iccid = s.sim_id
    LEFT JOIN device_contacts c ON c.device_id = k.device_id,
    LATERAL (SELECT coalesce(sim.static_ip, c.address)) AS a(address)
    WHERE a.address IS NOT NULL
"""


def in_device_network(address: IPv4Address | IPv6Address) -> bool:
    return any(address in network for network in settings.QAPU_DEVICE_NETWORKS)


def is_device_address(address: IPv4Address | IPv6Address) -> bool:
    return in_device_network(address) or Sim.objects.filter(static_ip=str(address)).exists()


def record_refused(claims: Collection[tuple[str, str]], now: datetime) -> None:
    """Record (address, claimed id) pairs of refused packets, which show that some device is at that address.

    The id is stored after a `?`, so that the row never counts as a use by the device that it claims to be.
    """
    uses = [AddressUse(address=address, device_id=f"?{name}", last_seen=now) for address, name in sorted(claims)]
    AddressUse.objects.bulk_create(
        uses, update_conflicts=True, unique_fields=["address", "device"], update_fields=["last_seen"]
    )


def record_confirmed(device_id: str, address: str, time: datetime) -> None:
    """Staff have confirmed that a packet refused at `time` was the device's own, so it can be called there."""
    AddressUse.objects.update_or_create(address=address, device_id=device_id, defaults={"last_seen": time})
    DeviceContact.objects.update_or_create(
        device_id=device_id, defaults={"address": address}, create_defaults={"address": address, "last_seen": time}
    )


def safe_addresses(device_ids: Collection[str], now: datetime) -> dict[str, str]:
    """The address of each device that has one at which no other device can be expected to answer."""
    found = {}
    for device_id, address, is_static, own_use, others_use, is_reserved in sql.fetch(CANDIDATES, [list(device_ids)]):
        if others_use and (not own_use or others_use >= own_use):
            continue
        is_recent = own_use and now - own_use <= MAX_ADDRESS_AGE and in_device_network(ip_address(address))
        if is_static or (is_recent and not is_reserved):
            found[device_id] = address
    return found
