"""Decodes, admits and commits packets, and then starts the pipeline for them. Nothing is calculated here."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from datetime import datetime

from django.db import DatabaseError, InterfaceError, transaction
from django.utils import timezone

from apps.core import sql
from apps.core.envelope import Error
from apps.core.publishing import Event, publish_all
from apps.ingest import admission, events, limits, refusals, screening, storage
from apps.ingest.arrival import Arrival
from apps.ingest.receipt import Receipt
from apps.pipeline import buffer, lanes
from apps.rules.timeliness import LIVE_SECONDS

log = logging.getLogger(__name__)

DEVICE_TRIES = 5  # A device sends a packet this often if it gets no reply.
SMALL_UPLOAD_PACKETS = 50
STORAGE_ERROR = Error("RAW_STORAGE_ERROR", "The packet could not be stored. Send it again.", retryable=True)
REDIS_ERROR = Error("REDIS_ERROR", "The packet is stored, and the sweep will start it.", retryable=True)

OnCommit = Callable[[list[Receipt]], object]


def accept_individually(receipts: list[Receipt], on_commit: OnCommit | None = None) -> list[Receipt]:
    """Accept unrelated packets in one commit. If that fails, retry each on its own, so that a bad one fails alone."""
    try:
        return accept([Receipt(receipt.body, receipt.sender, receipt.device_id) for receipt in receipts], on_commit)
    except Exception as exception:
        if sql.is_outage(exception):
            raise
        if len(receipts) == 1:
            log.exception("Cannot store a packet")
            receipts[0].error = STORAGE_ERROR
            refusals.record(receipts, timezone.now())
            return receipts
    return [accept_individually([receipt])[0] for receipt in receipts]


def accept(receipts: list[Receipt], on_commit: OnCommit | None = None) -> list[Receipt]:
    """Fill in the receipts. Those without an error are committed, and `on_commit` gets them all as soon as they are."""
    started = time.perf_counter()
    now = timezone.now()
    unregistered = screening.screen(receipts, now)
    limits.refuse_floods(receipts)
    _flag_backlog(receipts, now)
    arrivals = [receipt.arrival for receipt in receipts if receipt.arrival]
    new = _commit(arrivals, unregistered, ingest_ms=round((time.perf_counter() - started) * 1000))
    for receipt in receipts:
        if receipt.arrival and receipt.arrival.is_unchecked:
            receipt.arrival, receipt.error = None, STORAGE_ERROR
    if on_commit:
        on_commit(receipts)
    is_redis_up = _start_pipeline(new)
    with suppress(DatabaseError, InterfaceError):  # The packets are committed, so they must get their 200.
        refusals.record(receipts, now)
        publish_all(_events_for(arrivals, is_redis_up=is_redis_up))
    return receipts


def _flag_backlog(receipts: list[Receipt], now: datetime) -> None:
    """Every packet of a large upload is backlog, except each device's newest, if that is recent."""
    uploads = defaultdict(list)
    for receipt in receipts:
        if receipt.arrival:
            uploads[receipt.sender].append(receipt.arrival)
    for upload in uploads.values():
        if len(upload) > SMALL_UPLOAD_PACKETS:
            newest = {arrival.device_id: arrival for arrival in sorted(upload, key=lambda each: each.device_time)}
            for arrival in upload:
                is_old = (now - arrival.device_time).total_seconds() > LIVE_SECONDS
                arrival.is_backlog = is_old or arrival is not newest[arrival.device_id]


def _commit(arrivals: list[Arrival], unregistered: set[str], *, ingest_ms: int) -> list[Arrival]:
    """Return the arrivals that are not duplicates."""
    if not arrivals:
        return []
    has_subscribers = events.Accepted.is_wanted()
    # A transaction costs two more round trips, and the one statement that stores packets needs none.
    with transaction.atomic() if unregistered or has_subscribers else nullcontext():
        if unregistered:
            admission.enrol(unregistered)
        storage.store(arrivals, ingest_ms)
        new = [arrival for arrival in arrivals if arrival.raw_id]
        if has_subscribers:
            publish_all(events.Accepted(arrival.cause) for arrival in new)
    return new


def _start_pipeline(arrivals: list[Arrival]) -> bool:
    """Return False if Redis is down. The sweep then starts these packets."""
    if not arrivals:
        return True
    entries = [(arrival.device_id, arrival.trace_id) for arrival in arrivals]
    is_buffered = buffer.put(buffer.PACKET, entries, [arrival.packet for arrival in arrivals])
    lanes.wake_for(arrival.device_id for arrival in arrivals if not arrival.is_backlog)
    lanes.wake_for((arrival.device_id for arrival in arrivals if arrival.is_backlog), backlog=True)
    return is_buffered


def _events_for(arrivals: list[Arrival], *, is_redis_up: bool) -> Iterator[Event]:
    if not is_redis_up:
        yield events.Failed(arrivals[0].cause, REDIS_ERROR)
    duplicates = defaultdict(list)
    for arrival in arrivals:
        if arrival.is_unchecked:
            continue
        if not arrival.raw_id:
            duplicates[arrival.device_id].append(arrival)
        elif arrival.packet.command and not arrival.packet.message_type:
            yield events.UnknownCommand(arrival.cause, command=arrival.packet.command)
    for resent in duplicates.values():
        yield events.Duplicate(resent[0].cause, packets=len(resent))
        if stuck := [arrival for arrival in resent if arrival.copies == DEVICE_TRIES + 1]:
            yield events.Stuck(stuck[0].cause)
