"""Decodes packets, checks their senders and reads their clocks, with one query for all of them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import msgspec

from apps.core import ids
from apps.core.envelope import Fault
from apps.devices.models import DeviceKind
from apps.ingest import admission, local_stamps, storage
from apps.ingest.arrival import Arrival
from apps.ingest.receipt import Receipt
from apps.telemetry import decoding, dictionary


@dataclass(slots=True)
class DecodedPacket:
    receipt: Receipt
    device_id: str
    document: decoding.Document
    packet: decoding.Packet
    claimed_time: datetime | None
    z_stamp: local_stamps.Stamp | None  # It is set if the time ends in Z, which some firmware appends to local time.


def screen(receipts: list[Receipt], now: datetime) -> set[str]:
    """Give each receipt an arrival or an error. Return the admitted devices that are not registered yet."""
    variables = dictionary.cached()
    decoded = []
    for receipt in receipts:
        try:
            decoded.append(_decode(receipt, variables))
        except Fault as fault:
            receipt.error = fault.error

    records = admission.look_up({(each.device_id, each.packet.iccid) for each in decoded}, now)
    admitted: defaultdict[str, list[DecodedPacket]] = defaultdict(list)
    for each in decoded:
        record = records[each.device_id, each.packet.iccid]
        each.receipt.is_registered = record.is_registered
        try:
            admission.check(each.receipt.sender, record, each.packet.iccid)
            admitted[each.device_id].append(each)
        except Fault as fault:
            each.receipt.error = fault.error
            if isinstance(fault, admission.UnconfirmedSim):
                each.receipt.new_iccid = each.packet.iccid

    for device_id, packets in admitted.items():
        record = records[device_id, packets[0].packet.iccid]
        state = _update_local_time_state(device_id, record, [each.z_stamp for each in packets if each.z_stamp], now)
        for each in packets:
            time = each.claimed_time
            if state and each.z_stamp and state.covers(each.z_stamp):
                time = each.z_stamp.time.replace(tzinfo=None)
            each.receipt.arrival = _make_arrival(each, decoding.device_time(time, record.zone, now), now)
    return {device_id for device_id, packets in admitted.items() if not packets[0].receipt.is_registered}


def _decode(receipt: Receipt, variables: decoding.Dictionary) -> DecodedPacket:
    document = decoding.parse(receipt.body)
    device_id = decoding.device_id(document)
    if receipt.device_id not in (None, device_id):
        raise Fault("AUTHENTICATION_ERROR", f"The packet names {device_id}, which is not its topic's device.")
    receipt.device_id = device_id
    packet = decoding.decode(document, variables)
    time = decoding.claimed_time(document)
    z_stamp = local_stamps.Stamp(time, packet.firmware) if time and decoding.ends_in_z(document) else None
    return DecodedPacket(receipt, device_id, document, packet, time, z_stamp)


def _update_local_time_state(
    device_id: str, record: admission.DeviceRecord, stamps: list[local_stamps.Stamp], now: datetime
) -> local_stamps.LocalStampState | None:
    """If one packet proves that a device prints local time with a Z, that holds for all that came with it."""
    if not stamps:
        return None
    known = msgspec.json.decode(record.local_stamps, type=local_stamps.LocalStampState) if record.local_stamps else None
    state = local_stamps.next_state(known, stamps, record.zone, now, is_pump=record.kind == DeviceKind.PUMP)
    if state != known:
        local_stamps.save(device_id, state)
    return state


def _make_arrival(decoded: DecodedPacket, device_time: datetime | None, now: datetime) -> Arrival:
    """`device_time` is None if the device's clock cannot be believed."""
    sender = decoded.receipt.sender
    return Arrival(
        body=decoded.receipt.body,
        packet=decoded.packet,
        trace_id=ids.new_trace_id(),
        device_id=decoded.device_id,
        received=now,
        device_time=device_time or now,
        clock_flagged=device_time is None,
        claim=None if device_time else decoding.stamp_text(decoded.document),
        # The key uses the time as it is written, so that a resent packet is a duplicate however its time is read.
        key=(storage.key_time(decoded.claimed_time, now), decoding.fingerprint(decoded.document, decoded.claimed_time)),
        address=sender.address,
        key_expires=device_time is None and not sender.is_redelivery,
    )
