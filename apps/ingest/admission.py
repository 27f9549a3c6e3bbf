"""Decides who may send packets for a device. A CRC is no credential, and a forged packet can stop a pump."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from ipaddress import IPv6Address, ip_address
from zoneinfo import ZoneInfo

import msgspec
from django.conf import settings

from apps.core import sql
from apps.core.envelope import Cause, Fault
from apps.core.publishing import publish_all
from apps.devices import tokens
from apps.devices.addresses import in_device_network
from apps.devices.events import DeviceCreated

# The SELECTs around the parameters hide their values. Otherwise PostgreSQL plans this anew for each commit.
LOOK_UP = """
    SELECT k.device_id, k.iccid, d.time_zone, d.is_active,
        ARRAY(SELECT digest::text FROM device_tokens t
              WHERE t.device_id = d.device_id AND (t.expire_time IS NULL OR t.expire_time > (SELECT %s))),
        (SELECT host(static_ip) FROM sims WHERE iccid = (
            SELECT sim_id FROM sim_assignments a WHERE a.device_id = d.device_id AND a.end_time IS NULL)),
        (SELECT host(static_ip) FROM sims WHERE iccid = k.iccid),
        d.kind, (SELECT to_json(s)::text FROM local_stamps s WHERE s.device_id = k.device_id)
    FROM unnest((SELECT %s::varchar[]), (SELECT %s::varchar[])) AS k(device_id, iccid)
    LEFT JOIN LATERAL (SELECT * FROM devices WHERE device_id = k.device_id OFFSET 0) d ON true
"""
ENROL = """
    INSERT INTO devices (device_id, name, time_zone, energy_mode, is_active)
    SELECT unnest(%s::varchar[]), '', %s, 'interval', true ON CONFLICT DO NOTHING RETURNING device_id
"""

# A refused packet is stored with its message, by which `advice.py` recognises the cause.
OTHER_SIM = "The packet names another SIM. Staff must confirm the change first."
INACTIVE = "This device has been made inactive."
WRONG_ADDRESS = "The packet does not come from its SIM's static address."
WRONG_TOKEN = "The token is not this device's, or is no longer valid."

Claim = tuple[str, str | None]  # a device id, and the ICCID that its packet names


@dataclass(frozen=True, eq=False)
class Sender:
    """Who sent one request. Senders compare by identity, which shows which packets came in the same request."""

    address: str | None
    token: str | None = None
    is_broker: bool = False  # The operator's MQTT broker has checked who publishes to a device's topic.
    is_redelivery: bool = False

    @classmethod
    def at(cls, address: str, token: str | None) -> "Sender":
        try:
            parsed = ip_address(address.partition("%")[0])
        except ValueError:
            return cls(None, token)
        if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
            parsed = parsed.ipv4_mapped
        return cls(str(parsed), token)

    @cached_property
    def is_in_device_network(self) -> bool:
        return self.address is not None and in_device_network(ip_address(self.address))

    @cached_property
    def digest(self) -> str | None:
        return tokens.digest(self.token) if self.token else None

    @cached_property
    def is_admitted(self) -> bool:
        """Whether it may send packets at all, for some device."""
        if self.is_broker or self.is_in_device_network:
            return True
        return bool(self.token) and tokens.valid().filter(digest=self.digest).exists()


class DeviceRecord(msgspec.Struct):
    """What the inventory says about the device and the SIM that a packet names."""

    time_zone: str | None
    is_active: bool | None
    token_digests: list[str]
    own_sim_address: str | None
    named_sim_address: str | None
    kind: str | None
    local_stamps: str | None  # This is the device's row of that table, as JSON.

    @property
    def is_registered(self) -> bool:
        return self.time_zone is not None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or settings.QAPU_TIME_ZONE)


def look_up(claims: Collection[Claim], now: datetime) -> dict[Claim, DeviceRecord]:
    rows = sql.fetch(LOOK_UP, [now, *sql.columns(claims)], prepare=True) if claims else []
    return {(device_id, iccid): DeviceRecord(*fields) for device_id, iccid, *fields in rows}


class UnconfirmedSim(Fault):
    """The packet would be admitted if the SIM that it names were the device's own."""

    def __init__(self) -> None:
        super().__init__("AUTHENTICATION_ERROR", OTHER_SIM)


def check(sender: Sender, record: DeviceRecord, iccid: str | None) -> None:
    if sender.is_broker and not record.is_registered:
        raise Fault("AUTHENTICATION_ERROR", "Register this device first; none enrols itself over MQTT.")
    if sender.digest not in record.token_digests:
        if not (sender.is_in_device_network or sender.is_broker):
            raise not_admitted(sender)
        if record.token_digests:
            raise Fault("AUTHENTICATION_ERROR", "This device has a token, and must show it.")
    if record.is_active is False:
        raise Fault("AUTHENTICATION_ERROR", INACTIVE)
    if sender.is_in_device_network:
        fits_own_sim = record.own_sim_address in (None, sender.address)
        fits_named_sim = record.named_sim_address in (None, sender.address)
        if iccid and fits_named_sim and not fits_own_sim:
            raise UnconfirmedSim
        if not (fits_own_sim and fits_named_sim):
            raise Fault("AUTHENTICATION_ERROR", WRONG_ADDRESS)


def not_admitted(sender: Sender) -> Fault:
    """The message is the same whether or not the device exists, so that an outsider learns nothing."""
    if sender.token:
        return Fault("AUTHENTICATION_ERROR", WRONG_TOKEN)
    return Fault("AUTHENTICATION_ERROR", "Send the device's token, or send from a network in QAPU_DEVICE_NETWORKS.")


def enrol(device_ids: Collection[str]) -> None:
    """Register unknown devices from a device network. They have no owner."""
    created = sql.fetch(ENROL, [sorted(device_ids), settings.QAPU_TIME_ZONE])
    publish_all(DeviceCreated(Cause.of_device(device_id), enrolled=True) for (device_id,) in created)
