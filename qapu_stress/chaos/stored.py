"""Reads each device's history through the storage layer, which answers the same from rows and from blocks.

`snapshot` runs this in a process of its own, since Django's settings name one database and a chaos run has two.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator

from apps.core import sql
from apps.devices.models import Device
from apps.ledger import entries, hashing
from apps.observer.models import PipelineRun
from apps.telemetry import history, packet_lookup, packing, store
from apps.telemetry.models import RawPacket

ALL_PACKETS = 10**6


def print_summary() -> None:
    digests: dict[str, dict[str, str]] = {}
    traces = []
    for device_id in Device.objects.values_list("pk", flat=True):
        with sql.snapshot():
            packets = packet_lookup.newest(device_id, ALL_PACKETS)
            for name, lines in _contents(device_id, packets):
                digests.setdefault(name, {})[device_id] = _digest(lines)
        traces += [str(packet.trace_id) for packet in packets]
    with_run = set(PipelineRun.objects.values_list("trace_id", flat=True)).intersection(traces)
    print(
        json.dumps({"digests": digests, "counts": {"packets stored": len(traces), "packets with a run": len(with_run)}})
    )


def _contents(device_id: str, packets: list[RawPacket]) -> Iterator[tuple[str, Iterable[object]]]:
    """Ids, times of writing and the ledger's order depend on arrival, and are left out."""
    yield "raw packets", ((packet.device_time.timestamp(), bytes(packing.unpack(packet.body))) for packet in packets)
    for name, kind in (("measured values", store.MEASURED), ("derived values", store.DERIVED)):
        samples = kind.read([(device_id, history.BEGINNING, history.END)]).values()
        yield name, ((sample.time.timestamp(), sorted(sample.values.items())) for sample in samples)
    newest = {(link.kind == hashing.DAY, link.subject): link for link in entries.from_sequence(device_id, 1)}
    yield "the ledger's content", ((link.device_time.timestamp(), bytes(link.digest)) for link in newest.values())


def _digest(lines: Iterable[object]) -> str:
    """It is empty if there are no lines."""
    text = "\n".join(sorted(map(repr, lines)))
    return text and hashlib.sha256(text.encode()).hexdigest()
