"""The way in, for one packet or many: decode, admit, commit, and wake the chain. Nothing is calculated here."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime

import msgspec
from django.db import DatabaseError, InterfaceError, transaction
from django.utils import timezone

from apps.core import ids, sql
from apps.core.envelope import Error, Fault
from apps.core.publishing import Event, publish_all
from apps.devices.models import DeviceKind
from apps.ingest import admission, events, limits, local_stamps, refusals, storage
from apps.ingest.arrival import Arrival
from apps.ingest.local_stamps import Habit, Stamp
from apps.ingest.receipt import Receipt
from apps.pipeline import buffer, lanes
from apps.rules.timeliness import LIVE_SECONDS
from apps.telemetry import decoding, dictionary

log = logging.getLogger(__name__)

DEVICE_TRIES = 5
SMALL_UPLOAD = 50  # packets
STORAGE_ERROR = Error("RAW_STORAGE_ERROR", "The packet could not be stored. Send it again.", retryable=True)
NO_REDIS = Error("REDIS_ERROR", "The packet is stored, and the sweep will start it.", True)


def accept_individually(receipts: list[Receipt]) -> list[Receipt]:
    """For packets that only happen to come together: one that makes the commit fail, fails alone."""
    try:
        return accept([Receipt(each.body, each.sender, each.device_id) for each in receipts])
    except Exception as exception:
        if sql.is_outage(exception):
            raise
        if len(receipts) == 1:
            log.exception("Cannot store a packet")
            receipts[0].error = STORAGE_ERROR
            refusals.note(receipts, timezone.now())
            return receipts
    return [accept_individually([receipt])[0] for receipt in receipts]


def accept(receipts: list[Receipt]) -> list[Receipt]:
    """Fill in the receipts of one request, or of many that came at once. Those without an error are committed."""
    started, now = time.perf_counter(), timezone.now()
    unknown = _admit(receipts, now)
    _turn_floods_away(receipts)
    has_started = True
    if arrivals := [receipt.arrival for receipt in receipts if receipt.arrival]:
        _mark_backlog(receipts, now)
        # A transaction costs two more round trips, and the statement that stores packets needs none of its own.
        with transaction.atomic() if unknown or events.Accepted.is_wanted() else nullcontext():
            if unknown:
                admission.enrol(unknown)
            storage.store(arrivals, round((time.perf_counter() - started) * 1000))
            new = [arrival for arrival in arrivals if arrival.raw_id]
            if events.Accepted.is_wanted():
                publish_all(events.Accepted(arrival.cause) for arrival in new)
        has_started = _start_chains(new)
    with suppress(DatabaseError, InterfaceError):  # what is committed must be answered as such
        refusals.note(receipts, now)
        publish_all(_notices(arrivals, has_started))
    return receipts


def _admit(receipts: Sequence[Receipt], now: datetime) -> set[str]:
    """Give each receipt an arrival or an error. Returns the admitted devices that are not registered yet."""
    names = dictionary.cached()
    decoded = []
    for receipt in receipts:
        try:
            document = decoding.parse(receipt.body)
            named = decoding.device_id(document)
            if receipt.device_id not in (None, named):
                raise Fault("AUTHENTICATION_ERROR", f"The packet names {named}, which is not its topic's device.")
            receipt.device_id = named
            packet = decoding.decode(document, names)
            decoded.append((receipt, document, packet, (named, packet.iccid)))
        except Fault as fault:
            receipt.error = fault.error

    standings, unknown = admission.look_up({claim for *_, claim in decoded}, now), set()
    admitted = []
    for receipt, document, packet, claim in decoded:
        standing, device_id = standings[claim], claim[0]
        receipt.is_registered = standing.time_zone is not None
        try:
            admission.check(receipt.sender, standing, packet.iccid)
        except Fault as fault:
            receipt.error = fault.error
            if isinstance(fault, admission.UnconfirmedSim):
                receipt.new_iccid = packet.iccid
            continue
        if not receipt.is_registered:
            unknown.add(device_id)
        claimed = decoding.claimed_time(document)
        stamp = Stamp(claimed, packet.firmware) if claimed and decoding.ends_in_z(document) else None
        admitted.append((receipt, document, packet, device_id, standing, claimed, stamp))

    habits = _learn_habits([(device_id, row, stamp) for *_, device_id, row, _, stamp in admitted if stamp], now)
    for receipt, document, packet, device_id, standing, claimed, stamp in admitted:
        meant = claimed  # the key rests on the claim as it is written, so a resend is one however it is read
        if stamp and (habit := habits[device_id]) and habit.covers(stamp):
            meant = stamp.time.replace(tzinfo=None)
        believed = decoding.device_time(meant, standing.zone, now)
        receipt.arrival = Arrival(
            body=receipt.body,
            packet=packet,
            trace_id=ids.new_trace_id(),
            device_id=device_id,
            received=now,
            device_time=believed or now,
            clock_flagged=believed is None,
            claim=None if believed else decoding.claim(document),
            key=(storage.key_time(claimed, now), decoding.fingerprint(document, claimed)),
            address=receipt.sender.address,
            is_forgettable=believed is None and not receipt.sender.is_repeating,
        )
    return unknown


def _learn_habits(stamps: list[tuple[str, admission.Standing, Stamp]], now: datetime) -> dict[str, Habit | None]:
    """Which devices print local time with a Z. One packet that proves it does so for all that came with it."""
    rows, by_device = {}, defaultdict(list)
    for device_id, row, stamp in stamps:
        rows[device_id] = row
        by_device[device_id].append(stamp)
    habits = {}
    for device_id, row in rows.items():
        known = msgspec.json.decode(row.local_stamps, type=Habit) if row.local_stamps else None
        is_pump = row.kind == DeviceKind.PUMP
        habits[device_id] = local_stamps.learn(known, by_device[device_id], row.zone, now, is_pump=is_pump)
        if habits[device_id] != known:
            local_stamps.save(device_id, habits[device_id])
    return habits


def _turn_floods_away(receipts: Sequence[Receipt]) -> None:
    """A request counts once for each device in it. A broker's backlog is no flood, and nobody would send it again."""
    requests = defaultdict(list)
    for receipt in receipts:
        if receipt.arrival and not receipt.sender.is_broker:
            requests[receipt.arrival.device_id, id(receipt.sender)].append(receipt)
    for request, is_flooding in zip(requests.values(), limits.flooding([name for name, _ in requests]), strict=True):
        for receipt in request if is_flooding else ():
            receipt.arrival, receipt.error = None, limits.FLOODING


def _mark_backlog(receipts: Sequence[Receipt], now: datetime) -> None:
    """In a large upload, that is every packet but each device's newest, and that one too if it is old."""
    uploads = defaultdict(list)
    for receipt in receipts:
        if receipt.arrival:
            uploads[id(receipt.sender)].append(receipt.arrival)
    for upload in uploads.values():
        if len(upload) > SMALL_UPLOAD:
            newest = {arrival.device_id: arrival for arrival in sorted(upload, key=lambda each: each.device_time)}
            for arrival in upload:
                is_old = (now - arrival.device_time).total_seconds() > LIVE_SECONDS
                arrival.is_backlog = is_old or arrival is not newest[arrival.device_id]


def _start_chains(arrivals: list[Arrival]) -> bool:
    if not arrivals:
        return True
    entries = [(arrival.device_id, arrival.trace_id) for arrival in arrivals]
    is_buffered = buffer.put(buffer.PACKET, entries, [arrival.packet for arrival in arrivals])
    lanes.wake_for(arrival.device_id for arrival in arrivals if not arrival.is_backlog)
    lanes.wake_for((arrival.device_id for arrival in arrivals if arrival.is_backlog), backlog=True)
    return is_buffered


def _notices(arrivals: list[Arrival], has_started: bool) -> Iterator[Event]:
    if not has_started:
        yield events.Failed(arrivals[0].cause, NO_REDIS)
    duplicates = defaultdict(list)
    for arrival in arrivals:
        if not arrival.raw_id:
            duplicates[arrival.device_id].append(arrival)
        elif arrival.packet.command and not arrival.packet.message_type:
            yield events.UnknownCommand(arrival.cause, command=arrival.packet.command)
    for resent in duplicates.values():
        yield events.Duplicate(resent[0].cause, packets=len(resent))
        if stuck := next((arrival for arrival in resent if arrival.copies == DEVICE_TRIES + 1), None):
            yield events.Stuck(stuck.cause)
