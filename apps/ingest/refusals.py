"""Keeps refused packets, so that staff can see what went wrong."""

from datetime import datetime, timedelta
from itertools import groupby

from django.db.models import CharField, Exists, Max, OuterRef, QuerySet
from django.db.models.functions import Cast, Coalesce

from apps.core.envelope import Cause, Error
from apps.core.publishing import publish_all, publish_throttled
from apps.devices import addresses
from apps.devices.models import DeviceContact
from apps.ingest import events, limits, senders
from apps.ingest.models import RefusedPacket
from apps.ingest.receipt import Receipt
from apps.telemetry import decoding

MAX_KEPT = 10_000
RECENT = timedelta(days=1)


def record(receipts: list[Receipt], now: datetime) -> None:
    refused = [(receipt, receipt.error) for receipt in receipts if receipt.error]
    # Something sends from these addresses, so a command that is meant for another device must not go there.
    claims = {
        (receipt.sender.address, receipt.device_id or "")
        for receipt, error in refused
        if error.code in ("AUTHENTICATION_ERROR", limits.FLOOD_ERROR.code)
        if receipt.sender.address and receipt.sender.is_in_device_network
    }
    addresses.record_refused(claims, now)
    to_keep = [(receipt, error) for receipt, error in refused if error is not limits.FLOOD_ERROR]
    for source, group in groupby(to_keep, lambda refusal: _quota_holder(refusal[0])):
        from_source = list(group)
        if source and (allowed := limits.reserve_refusals(source, len(from_source))):
            _keep(from_source[:allowed], now)


def unresolved(now: datetime) -> QuerySet[RefusedPacket]:
    """The newest refusal of each sender in the last day, unless a packet of its device has been accepted since."""
    recent = RefusedPacket.objects.filter(create_time__gt=now - RECENT)
    sender = Coalesce("device_id", "sender_device_id", Cast("address", CharField()))
    newest = recent.values(sender=sender).annotate(newest=Max("id")).values("newest")
    packets = RefusedPacket.objects.filter(pk__in=newest).alias(own=Coalesce("device_id", "sender_device_id"))
    accepted = DeviceContact.objects.filter(device=OuterRef("own"), last_seen__gt=OuterRef("create_time"))
    return packets.exclude(Exists(accepted))


def _quota_holder(receipt: Receipt) -> str | None:
    """A stranger's packet is kept only if it names a registered device."""
    if receipt.sender.is_admitted:
        return receipt.sender.address or receipt.device_id or "unknown"
    return receipt.device_id if receipt.is_registered else None


def _keep(refused: list[tuple[Receipt, Error]], now: datetime) -> None:
    found = senders.identify([receipt for receipt, _error in refused])
    kept = RefusedPacket.objects.bulk_create(
        RefusedPacket(
            create_time=now,
            device_id=receipt.device_id,
            address=receipt.sender.address,
            error_code=error.code,
            message=error.message,
            body=receipt.body[: decoding.MAX_BYTES],
            new_iccid=receipt.new_iccid,
            sender_device_id=sender_device_id,
            known_by=known_by,
        )
        for (receipt, error), (sender_device_id, known_by) in zip(refused, found, strict=True)
    )
    RefusedPacket.objects.filter(id__lte=kept[-1].pk - MAX_KEPT).delete()
    publish_all(events.Failed(Cause.of_device(receipt.device_id), error) for receipt, error in refused)
    for device_id in {receipt.device_id for receipt, _ in refused if receipt.new_iccid}:
        publish_throttled(events.SimUnconfirmed(Cause.of_device(device_id), device=device_id), device=device_id)
