"""Gathers a period's voltages as evidence. Only values that match the ledger are signed."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec
from django.utils import timezone
from django.utils.translation import gettext

from apps.accounts.models import User
from apps.core import sql
from apps.core.envelope import Conflict
from apps.devices import access
from apps.devices.field_errors import field_error
from apps.devices.models import Device
from apps.ledger import entries, evidence_file, hashing, heads, pending, places, verifying
from apps.ledger.entries import Link
from apps.ledger.evidence_file import Evidence, Header, Sealed, Shown
from apps.ledger.heads import Head
from apps.ledger.verifying import Unfinished

DEFAULT_PERIOD = timedelta(days=28)
LONGEST_PERIOD = timedelta(days=367)
NO_PACKET = (hashing.DAY, hashing.BREAK)


def gather(
    device: Device, user: User, start: datetime | None, end: datetime | None, nominal: float, unfinished: Unfinished
) -> Evidence:
    now = timezone.now().replace(microsecond=0) + timedelta(seconds=1)
    end = min(end or now, now).astimezone(UTC)
    start = start.astimezone(UTC) if start else end - DEFAULT_PERIOD
    with sql.snapshot():
        if pending.of_device(device.pk):
            raise Conflict("LEDGER_BEHIND", gettext("Some entries still wait to be appended. Try again later."))
        head = heads.load([device.pk]).get(device.pk) or Head(device.pk)
        start = max(start, head.kept_since, access.since(user, device) or start)
        if not timedelta(0) < end - start <= LONGEST_PERIOD:
            message = gettext("The period must lie in the past that you may see, and be at most a year.")
            raise field_error("start", message, code="bad_range")
        try:
            first, links, values = _read(head, start, end, unfinished)
        except verifying.Broken as broken:
            message = gettext("The ledger does not confirm this period. {}").format(broken)
            raise Conflict("LEDGER_INVALID", message, details={"broken_at": broken.sequence}) from None
        previous = verifying.hash_before(head, first)
    last = links[-1].hash if links else previous
    header = Header(
        evidence_file.FORMAT, device.pk, device.time_zone, start, end, nominal, now, first, previous.hex(), last.hex()
    )
    gathered = Evidence(header, _disclose(device.pk, links, values))
    header.device_name = device.name
    header.places = places.during(device, user, start, end, [reading.time for reading in gathered.readings])
    header.broken_phases = [phase for phase in "RST" if f"phase_{phase.lower()}" in device.failed_inputs]
    return gathered


def _read(
    head: Head, start: datetime, end: datetime, unfinished: Unfinished
) -> tuple[int, list[Link], dict[int, Mapping[str, float]]]:
    """The first sequence of the period, the entries from there to its last, and its streams' values."""
    # The whole chain is checked, because an entry whose time was changed would escape a search by time.
    # A break before the period counts as the chain's start.
    origin = max(entries.last_break(head.device_id, start), head.start_sequence + 1)
    links: list[Link] = []
    newest: dict[int, Link] = {}
    for link in verifying.walk(head, origin, since=start):
        if link.kind not in NO_PACKET and start <= link.device_time < end:
            verifying.set_newest(link, newest)
        if newest:
            links.append(link)
    first = links[0].sequence if links else head.sequence + 1
    values: dict[int, Mapping[str, float]] = {stream_id: {} for stream_id in newest}
    for sample in verifying.checked_values(head.device_id, newest, start, end, unfinished):
        values[sample.stream_id] = sample.values
    last = max([link.sequence for link in newest.values()], default=first - 1)
    return first, links[: last - first + 1], values


def _disclose(device_id: str, links: list[Link], values: dict[int, Mapping[str, float]]) -> list[Shown | Sealed]:
    """The file's entries. This works from the newest, as each correction holds the values of the entry before it."""
    listed: list[Shown | Sealed] = []
    for link in reversed(links):
        own = None if link.kind in NO_PACKET else values.pop(link.subject, None)
        if own is None or hashing.digest(own) != link.digest:
            listed.append(Sealed(verifying.leaf_of(device_id, link).hex()))
            continue
        volts = {name: own[name] for name in sorted(own.keys() & hashing.VOLTAGES)}
        listed.append(Shown(link.kind, link.subject, link.device_time, volts, hashing.rest_hash(own).hex()))
        with suppress(ValueError):  # Only a correction has replaced values, and `_read` has checked those.
            values[link.subject] = msgspec.msgpack.decode(link.replaced or b"", type=dict[str, float])
    return listed[::-1]
