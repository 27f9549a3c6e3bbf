"""A batch's packets, as a stage sees them: each part comes from the buffer or, failing that, from PostgreSQL."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import TypeVar
from uuid import UUID

import msgspec

from apps.core import sql
from apps.core.envelope import Cause, Context
from apps.pipeline import buffer, recipes
from apps.pipeline.recipe import Recipe, Values
from apps.telemetry import decoding, dictionary, packets, store
from apps.telemetry.decoding import Packet
from apps.telemetry.store import Sample

T = TypeVar("T")
_decode_packet = msgspec.msgpack.Decoder(Packet).decode
_decode_values = msgspec.msgpack.Decoder(Values).decode


class CheckpointRow(msgspec.Struct, gc=False):
    """A packet's row in `pipeline_checkpoints`. It is lighter than the model, of which a batch would need 500."""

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


CHECKPOINT_COLUMNS = ", ".join(CheckpointRow.__struct_fields__).replace("trace_id", "trace_id::text")


class PacketBatch:
    """Every list here has one item for each checkpoint, in order of arrival."""

    def __init__(self, checkpoints: list[CheckpointRow]) -> None:
        self.checkpoints = checkpoints
        self._kept: dict[str, Sequence[Values]] = {}
        self._fetched: dict[str, list[bytes | None]] = {}

    @classmethod
    def of(cls, batch_id: UUID | str) -> "PacketBatch":
        query = f"SELECT {CHECKPOINT_COLUMNS} FROM pipeline_checkpoints WHERE batch_id = %s ORDER BY raw_id"
        return cls([CheckpointRow(*row) for row in sql.fetch(query, [batch_id])])

    @property
    def device_ids(self) -> set[str]:
        return {row.device_id for row in self.checkpoints}

    @property
    def buffer_entries(self) -> list[buffer.Entry]:
        return [(row.device_id, row.trace_id) for row in self.checkpoints]

    @cached_property
    def packets(self) -> list[Packet]:
        return self._read_part(buffer.PACKET, _decode_packet, _read_packets)

    @cached_property
    def recipes(self) -> list[Recipe]:
        by_id = recipes.load({row.recipe_id for row in self.checkpoints})
        return [by_id[row.recipe_id] for row in self.checkpoints]

    @cached_property
    def causes(self) -> list[Cause]:
        return [row.cause(packet) for row, packet in zip(self.checkpoints, self.packets, strict=True)]

    @cached_property
    def measurements(self) -> list[Values]:
        return self._read_part(buffer.MEASUREMENTS, _decode_values, lambda rows: PacketBatch(rows).calibrated())

    @cached_property
    def values(self) -> list[Values]:
        """Measured and derived together."""
        derived = self._read_part(buffer.SYNTHESIS, _decode_values, _read_derived)
        return [measured | more for measured, more in zip(self.measurements, derived, strict=True)]

    def fetch_all_parts(self) -> None:
        """For a stage that needs them all, one read of the buffer is cheaper than three."""
        self._fetched = buffer.get(buffer.PARTS, self.buffer_entries)

    def calibrated(self) -> list[Values]:
        return [recipe.calibrate(packet.values) for recipe, packet in zip(self.recipes, self.packets, strict=True)]

    def samples(self, values: Sequence[Values]) -> tuple[list[Sample], list[Sample]]:
        """Values with their streams: those of new packets, and those of packets that are being recomputed."""
        new, recomputed = [], []
        for row, own in zip(self.checkpoints, values, strict=True):
            sample = Sample(row.device_id, row.device_time, row.stream_id, own)
            if row.recompute:
                recomputed.append(sample)
            else:
                new.append(sample)
        return new, recomputed

    def keep(self, part: str, values: Sequence[Values]) -> None:
        """Keep a part for the later stages. The runner writes it to the buffer once this stage has committed."""
        self._kept[part] = values

    def write_buffer(self) -> None:
        for part, values in self._kept.items():
            buffer.put(part, self.buffer_entries, values)

    def _read_part(
        self, part: str, decode: Callable[[bytes], T], rebuild: Callable[[list[CheckpointRow]], list[T]]
    ) -> list[T]:
        found = self._fetched.pop(part, None) or buffer.get([part], self.buffer_entries)[part]
        missing = [row for row, content in zip(self.checkpoints, found, strict=True) if content is None]
        rebuilt = iter(rebuild(missing) if missing else [])
        return [next(rebuilt) if content is None else decode(content) for content in found]


def drop_buffered(rewritten: Sequence[Sample]) -> None:
    """A stream whose values were rewritten may be on its way to the rules, with its old values in the buffer."""
    query = (
        "SELECT device_id, trace_id::text FROM pipeline_checkpoints WHERE batch_id IS NOT NULL AND stream_id = ANY(%s)"
    )
    if in_flight := sql.fetch(query, [[sample.stream_id for sample in rewritten]]):
        buffer.drop(in_flight)


def _read_packets(checkpoints: list[CheckpointRow]) -> list[Packet]:
    bodies = packets.contents([(row.device_id, row.device_time, row.raw_id) for row in checkpoints])
    names = dictionary.cached()
    return [decoding.decode(decoding.parse(bodies[row.raw_id]), names) for row in checkpoints]


def _read_derived(checkpoints: list[CheckpointRow]) -> list[Values]:
    stored = store.DERIVED.read(
        {(row.device_id, row.device_time, row.device_time + timedelta.resolution) for row in checkpoints}
    )
    return [stored[row.stream_id].values if row.stream_id in stored else {} for row in checkpoints]
