"""A batch's packets, as a stage sees them: each part comes from the buffer or, failing that, from PostgreSQL."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

import msgspec

from apps.core import sql
from apps.core.envelope import Cause, Context
from apps.pipeline import buffer, recipes
from apps.pipeline.recipe import Recipe, Values
from apps.telemetry import decoding, dictionary, packing, store
from apps.telemetry.decoding import Packet
from apps.telemetry.store import INSTANT, Sample

T = TypeVar("T")
_decode_packet = msgspec.msgpack.Decoder(Packet).decode
_decode_values = msgspec.msgpack.Decoder(Values).decode


class Ticket(msgspec.Struct, gc=False):
    """A packet's checkpoint."""

    raw_id: int
    trace_id: str
    device_id: str
    device_time: datetime
    stream_time: datetime
    clock_flagged: bool
    recompute: bool
    imported: bool
    stream_id: int  # these two are None until the stream stage has run
    recipe_id: int

    def cause(self, packet: Packet | None = None) -> Cause:
        context = Context(self.device_id, self.raw_id, self.stream_id, self.device_time, self.stream_time)
        if packet:
            context.iccid, context.imei, context.firmware = packet.iccid, packet.imei, packet.firmware
        return Cause(context, self.trace_id)


TICKET_COLUMNS = ", ".join(Ticket.__struct_fields__).replace("trace_id", "trace_id::text")


class Cargo:
    """Every list here has one item for each ticket, in order of arrival."""

    def __init__(self, tickets: list[Ticket]) -> None:
        self.tickets = tickets
        self._kept: dict[str, Sequence[Values]] = {}

    @classmethod
    def of(cls, batch_id: UUID | str) -> "Cargo":
        query = f"SELECT {TICKET_COLUMNS} FROM pipeline_checkpoints WHERE batch_id = %s ORDER BY raw_id"
        return cls([Ticket(*row) for row in sql.fetch(query, [batch_id])])

    @property
    def device_ids(self) -> set[str]:
        return {ticket.device_id for ticket in self.tickets}

    @cached_property
    def packets(self) -> list[Packet]:
        return self._part(buffer.PACKET, _decode_packet, _read_packets)

    @cached_property
    def recipes(self) -> list[Recipe]:
        by_id = recipes.load({ticket.recipe_id for ticket in self.tickets})
        return [by_id[ticket.recipe_id] for ticket in self.tickets]

    @cached_property
    def causes(self) -> list[Cause]:
        return [ticket.cause(packet) for ticket, packet in zip(self.tickets, self.packets, strict=True)]

    @cached_property
    def measurements(self) -> list[Values]:
        return self._part(buffer.MEASUREMENTS, _decode_values, lambda tickets: Cargo(tickets).calibrated())

    @cached_property
    def values(self) -> list[Values]:
        """Measured and derived together."""
        derived = self._part(buffer.SYNTHESIS, _decode_values, _read_derived)
        return [measured | more for measured, more in zip(self.measurements, derived, strict=True)]

    def calibrated(self) -> list[Values]:
        return [recipe.calibrate(packet.values) for recipe, packet in zip(self.recipes, self.packets, strict=True)]

    def samples(self, values: Sequence[Values]) -> tuple[list[Sample], list[Sample]]:
        """Values with their streams: those of new packets, and those of packets that are being recomputed."""
        new: list[Sample] = []
        again: list[Sample] = []
        for ticket, own in zip(self.tickets, values, strict=True):
            sample = Sample(ticket.device_id, ticket.device_time, ticket.stream_id, own)
            (again if ticket.recompute else new).append(sample)
        return new, again

    def keep(self, part: str, values: Sequence[Values]) -> None:
        """Hand a part to the later stages. It reaches the buffer only once this stage has committed."""
        self._kept[part] = values

    def hand_over(self) -> None:
        for part, values in self._kept.items():
            buffer.put(part, [(ticket.device_id, ticket.trace_id) for ticket in self.tickets], values)

    def _part(self, part: str, decode: Callable[[bytes], T], rebuild: Callable[[list[Ticket]], list[T]]) -> list[T]:
        found = buffer.get(part, [(ticket.device_id, ticket.trace_id) for ticket in self.tickets])
        missing = [ticket for ticket, content in zip(self.tickets, found, strict=True) if content is None]
        rebuilt = iter(rebuild(missing) if missing else [])
        return [next(rebuilt) if content is None else decode(content) for content in found]


def _read_packets(tickets: list[Ticket]) -> list[Packet]:
    times = [ticket.device_time for ticket in tickets]
    query = "SELECT id, body FROM raw_data WHERE id = ANY(%s) AND device_time BETWEEN %s AND %s"
    bodies: dict[int, Any] = dict(sql.fetch(query, [[ticket.raw_id for ticket in tickets], min(times), max(times)]))
    names = dictionary.cached()
    return [decoding.decode(decoding.parse(packing.unpack(bodies[ticket.raw_id])), names) for ticket in tickets]


def _read_derived(tickets: list[Ticket]) -> list[Values]:
    stored = store.DERIVED.read({(t.device_id, t.device_time, t.device_time + INSTANT) for t in tickets})
    return [stored[ticket.stream_id].values if ticket.stream_id in stored else {} for ticket in tickets]
