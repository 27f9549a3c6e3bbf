"""What is kept of packets that were refused."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from apps.core.envelope import Cause
from apps.core.publishing import publish_all, publish_throttled
from apps.devices import addresses
from apps.ingest import events, limits
from apps.ingest.models import RefusedPacket
from apps.ingest.receipt import Receipt
from apps.telemetry import decoding

KEPT = 10_000


def note(receipts: Sequence[Receipt], now: datetime) -> None:
    refused = [receipt for receipt in receipts if receipt.error]
    _note_strangers(refused, now)
    for source, own in groupby((each for each in refused if each.error is not limits.FLOODING), _source):
        if source:
            _keep(list(own), source, now)


def _source(receipt: Receipt) -> str | None:
    """Whose share of the kept refusals it counts against. A stranger's is kept only if it names one of our devices."""
    if receipt.sender.is_admitted:
        return receipt.sender.address or receipt.device_id or "unknown"
    return receipt.device_id if receipt.is_registered else None


def _note_strangers(refused: list[Receipt], now: datetime) -> None:
    claims = {
        (receipt.sender.address, receipt.device_id or "")
        for receipt in refused
        if receipt.error and receipt.error.code in ("AUTHENTICATION_ERROR", limits.FLOODING.code)
        if receipt.sender.address and receipt.sender.is_in_device_network
    }
    addresses.note_refused(claims, now)


def _keep(receipts: list[Receipt], source: str, now: datetime) -> None:
    room = limits.room_for_refusals(source, len(receipts))
    if refused := [(receipt, receipt.error) for receipt in receipts[:room] if receipt.error]:
        kept = RefusedPacket.objects.bulk_create(
            RefusedPacket(
                create_time=now,
                device_id=receipt.device_id,
                address=receipt.sender.address,
                error_code=error.code,
                message=error.message,
                body=receipt.body[: decoding.MAX_BYTES],
                new_iccid=receipt.new_iccid,
            )
            for receipt, error in refused
        )
        RefusedPacket.objects.filter(id__lte=kept[-1].pk - KEPT).delete()
        publish_all(events.Failed(Cause.of_device(receipt.device_id), error) for receipt, error in refused)
        for device_id in {receipt.device_id for receipt, _ in refused if receipt.new_iccid}:
            publish_throttled(events.SimUnconfirmed(Cause.of_device(device_id), device=device_id), device=device_id)
