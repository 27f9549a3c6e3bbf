"""Finds whole packets for people to look at. One from a block is a model instance too, though it has no row."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from ipaddress import ip_interface
from itertools import islice
from operator import attrgetter
from typing import TypeVar
from uuid import UUID

from django.db.models import Model

from apps.blocks import reading
from apps.blocks.models import Block
from apps.blocks.reading import Blocks, Span
from apps.blocks.times import END, EPOCH
from apps.core import sql
from apps.telemetry import packing
from apps.telemetry.models import RawPacket, Stream

M = TypeVar("M", RawPacket, Stream)


def _names(model: type[Model]) -> list[str]:
    return ["device_time", *(field.attname for field in model._meta.concrete_fields if field.name != "device_time")]


def _instance(model: type[M], row: sql.Row) -> M:
    found = model(**dict(zip(_names(model), row, strict=True)))
    if isinstance(found, RawPacket):
        found.body = packing.pack(bytes(found.body))
        found.trace_id = UUID(str(found.trace_id))
        found.address = found.address and str(ip_interface(found.address).ip)
    return found


def _first(model: type[M], span: Span, where: Mapping[str, object]) -> M | None:
    device_id, start, end = span
    rows = model._default_manager.filter(device=device_id, device_time__gte=start, device_time__lt=end, **where)

    def work(blocks: Blocks) -> M | None:
        compacted = (_instance(model, row) for row in blocks.scan(model, span, _names(model), where, backwards=True))
        return rows.first() or next(compacted, None)

    return reading.read([model], [span], work)


def by_id(raw_id: int, device_id: str = "") -> RawPacket | None:
    """Without its device, a compacted packet is looked for in every block that has lower and higher ids."""
    if packet := RawPacket.objects.filter(pk=raw_id).first():
        return packet
    candidates = Block.objects.filter(table_name="raw_data", lowest_id__lte=raw_id, highest_id__gte=raw_id)
    if device_id:
        candidates = candidates.filter(device_id=device_id)
    for own, first, last in candidates.values_list("device_id", "first_time", "last_time").iterator():
        if packet := _first(RawPacket, (own, first, last + timedelta.resolution), {"id": raw_id}):
            return packet
    return None


def are_any_compacted() -> bool:
    return Block.objects.filter(table_name="raw_data").exists()


def id_by_trace(device_id: str, trace_id: str) -> int | None:
    packet = _first(RawPacket, (device_id, EPOCH, END), {"trace_id": trace_id})
    return packet.pk if packet else None


def id_by_stream(device_id: str, stream_id: int) -> int | None:
    stream = _first(Stream, (device_id, EPOCH, END), {"stream_id": stream_id})
    return stream.raw_id if stream else None


def stream_of(packet: RawPacket) -> Stream | None:
    span = packet.device_id, packet.device_time, packet.device_time + timedelta.resolution
    return _first(Stream, span, {"raw_id": packet.pk})


def newest(device_id: str, count: int, before: datetime = END) -> list[RawPacket]:
    """Return a device's last packets, with all that share the time of the oldest of them."""
    span = device_id, EPOCH, before
    rows = RawPacket.objects.filter(device=device_id, device_time__lt=before).order_by("-device_time")

    def work(blocks: Blocks) -> list[RawPacket]:
        recent = list(rows.values_list("device_time", flat=True)[:count])
        since = recent[-1] if len(recent) == count else EPOCH
        older = islice(blocks.scan(RawPacket, (device_id, since, before), ["device_time"], backwards=True), count)
        if not (times := sorted([*recent, *(time for (time,) in older)], reverse=True)[:count]):
            return []
        (compacted,) = blocks.rows(RawPacket, [(device_id, times[-1], before)], _names(RawPacket))
        found = [*rows.filter(device_time__gte=times[-1]), *(_instance(RawPacket, row) for row in compacted)]
        return sorted(found, key=attrgetter("device_time", "pk"), reverse=True)

    return reading.read([RawPacket], [span], work)
