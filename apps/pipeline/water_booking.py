"""Books a batch's water. Packets in order continue from their device's state, and all others are rebooked."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from apps.core import sql
from apps.pipeline import counter_rows, water, water_rebooking
from apps.pipeline.models import WaterState
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.recipe import Values
from apps.pipeline.water_rebooking import Change
from apps.telemetry.store import Sample

NEAR = timedelta(days=1)  # Changes that are this close are rebooked together.
_decode = msgspec.msgpack.Decoder(water.State).decode


class Known(NamedTuple):
    """A device's row in `water_states`."""

    sends_amounts: bool = False
    state: water.State | None = None


@dataclass
class Arrivals:
    """One device's packets in the batch."""

    packets: list[water.Packet] = field(default_factory=list)
    ranges: list[tuple[datetime, datetime]] = field(default_factory=list)  # what they affect: a first and a last time
    is_recomputed: bool = False


def book(
    batch: PacketBatch, derived: Sequence[Values], metered: Collection[tuple[str, datetime, datetime]]
) -> tuple[water.Booked, list[Sample]]:
    """Return the water of the batch's streams, and the other streams whose water changes, each with its new values."""
    known = load_states(batch.device_ids)
    rows = zip(batch.checkpoints, batch.measurements, derived, strict=True)
    samples = [Sample(row.device_id, row.device_time, row.stream_id, measured | more) for row, measured, more in rows]
    for sample in samples:
        if sample.device_id not in known and not water.SOURCES.isdisjoint(sample.values):
            known[sample.device_id] = Known()
    arrivals = _arrivals(batch, samples, known)
    with_meter = list({device_id for device_id, _, _ in metered} & arrivals.keys())
    for device_id, first, last in metered:
        if device_id in arrivals:
            arrivals[device_id].ranges.append((first, last))
    spans = [(each, *_covering(arrivals[each].ranges)) for each in with_meter]
    totals = dict(zip(with_meter, counter_rows.water_totals(spans), strict=True))

    booked: water.Booked = {}
    others = []
    changes = []
    states = {}
    for device_id, own in arrivals.items():
        sends_amounts, state = known[device_id]
        sends_amounts |= any(packet.sent is not None for packet in own.packets)
        own_totals = _after(state, totals.get(device_id, []))
        if state and state.time and not own.is_recomputed and water.can_continue(state, own.packets, own_totals):
            before = Sample(device_id, state.time, state.stream_id, {})
            booked |= water.book(state, own.packets, own_totals)
            before.values = booked.pop(before.stream_id, {})
            if before.values:
                others.append(before)
            states[device_id] = Known(sends_amounts, state)
        else:
            changes += [Change(device_id, *each, sends_amounts) for each in _join_near(own.ranges)]
            states[device_id] = Known(sends_amounts)

    in_batch = {sample.stream_id for sample in samples}
    for change, rebooked in zip(changes, water_rebooking.rebook(changes, samples), strict=True):
        for sample in rebooked.streams:
            if sample.stream_id in in_batch:
                booked[sample.stream_id] = sample.values
            else:
                others.append(sample)
        states[change.device_id] = Known(change.sends_amounts, rebooked.state)
    save_states(states)
    return booked, others


def _arrivals(batch: PacketBatch, samples: Sequence[Sample], device_ids: Collection[str]) -> dict[str, Arrivals]:
    found: dict[str, Arrivals] = {}
    for checkpoint, recipe, sample in zip(batch.checkpoints, batch.recipes, samples, strict=True):
        if sample.device_id not in device_ids or not recipe.books_water:
            continue
        packet = water.read(sample.time, sample.stream_id, sample.values, recipe)
        if packet or checkpoint.recompute:  # A recompute may have removed all that the packet showed.
            own = found.setdefault(sample.device_id, Arrivals())
            own.ranges.append((sample.time, sample.time))
            own.is_recomputed |= checkpoint.recompute
            if packet:
                own.packets.append(packet)
    return found


def _after(state: water.State | None, totals: list[water.Total]) -> list[water.Total]:
    return [total for total in totals if state and state.time and total.time > state.time]


def _covering(ranges: Sequence[tuple[datetime, datetime]]) -> tuple[datetime, datetime]:
    return min(first for first, _ in ranges), max(last for _, last in ranges)


def _join_near(ranges: Iterable[tuple[datetime, datetime]]) -> list[tuple[datetime, datetime]]:
    joined: list[tuple[datetime, datetime]] = []
    for first, last in sorted(ranges):
        if joined and first - joined[-1][1] <= NEAR:
            joined[-1] = _covering([joined[-1], (first, last)])
        else:
            joined.append((first, last))
    return joined


def load_states(device_ids: Collection[str]) -> dict[str, Known]:
    query = "SELECT device_id, sends_amounts, content FROM water_states WHERE device_id = ANY(%s)"
    rows = sql.fetch(query, [list(device_ids)])
    return {device_id: Known(sends, _decode(content) if content else None) for device_id, sends, content in rows}


def save_states(states: dict[str, Known]) -> None:
    rows = [
        (device_id, sends_amounts, msgspec.msgpack.encode(state) if state else None)
        for device_id, (sends_amounts, state) in states.items()
    ]
    sql.upsert(WaterState, ["device_id", "sends_amounts", "content"], rows, key=["device_id"])
