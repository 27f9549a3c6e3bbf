"""Makes an entry of each packet, day and correction."""

import msgspec

from apps.core.envelope import Envelope
from apps.ledger import hashing
from apps.ledger.appending import Record, append, day_number
from apps.telemetry import periods


def on_values(envelopes: list[Envelope]) -> None:
    append([_record(envelope) for envelope in envelopes if envelope.data.get("period") in (None, periods.DAY)])


def _record(envelope: Envelope) -> Record:
    context, data = envelope.context, envelope.data
    assert context.device_id
    if data.get("period"):
        digest = hashing.day_digest(data["values"])
        return Record(context.device_id, hashing.DAY, day_number(data["start"]), data["start_time"], digest)
    assert context.stream_id
    assert context.device_time
    about = context.stream_id, context.device_time, hashing.digest(data["values"])
    if "replaced" in data:
        return Record(context.device_id, hashing.CORRECTION, *about, msgspec.msgpack.encode(data["replaced"]))
    kind = hashing.IMPORTED if data["imported"] else hashing.FLAGGED if data["clock_flagged"] else hashing.PACKET
    return Record(context.device_id, kind, *about)
