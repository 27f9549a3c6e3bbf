"""Makes an entry of each packet, day and correction."""

import msgspec

from apps.core.publishing import subscribe_in_transaction
from apps.ledger import hashing, pending
from apps.ledger.appending import Record, day_number
from apps.telemetry import periods
from apps.telemetry.events import PacketCounted, PeriodFinalised, ValuesCorrected


@subscribe_in_transaction(PacketCounted)
def on_packets(events: list[PacketCounted]) -> None:
    pending.append_or_defer([_record_of_packet(event, _kind_of(event)) for event in events])


@subscribe_in_transaction(ValuesCorrected)
def on_corrections(events: list[ValuesCorrected]) -> None:
    records = [_record_of_packet(event, hashing.CORRECTION, msgspec.msgpack.encode(event.replaced)) for event in events]
    pending.append_or_defer(sorted(records, key=lambda record: record.subject))


@subscribe_in_transaction(PeriodFinalised)
def on_periods(events: list[PeriodFinalised]) -> None:
    records = [
        Record(day.device_id, hashing.DAY, day_number(day.start), day.start_time, hashing.day_digest(day.values))
        for day in sorted(events, key=lambda day: day.start)
        if day.period == periods.DAY
    ]
    pending.append_or_defer(records)


def _kind_of(packet: PacketCounted) -> str:
    if packet.imported:
        return hashing.IMPORTED
    return hashing.FLAGGED if packet.clock_flagged else hashing.PACKET


def _record_of_packet(event: PacketCounted | ValuesCorrected, kind: str, replaced: bytes | None = None) -> Record:
    context = event.cause.context
    assert context.stream_id
    assert context.device_time
    return Record(event.device_id, kind, context.stream_id, context.device_time, hashing.digest(event.values), replaced)
