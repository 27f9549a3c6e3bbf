"""Finds the device that probably sent a refused packet, by its token or its SIM. This admits nobody."""

from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Q

from apps.core.envelope import Fault
from apps.devices.models import DeviceToken, SimAssignment
from apps.ingest.models import RefusedPacket
from apps.ingest.receipt import Receipt
from apps.telemetry import decoding, dictionary

KnownBy = RefusedPacket.KnownBy


def identify(receipts: Sequence[Receipt]) -> list[tuple[str | None, str]]:
    """Return a device id for each receipt, and what it was known by. A token counts even if it has expired."""
    iccids = [_iccid_in(receipt.body) for receipt in receipts]
    tokens = DeviceToken.objects.filter(digest__in={receipt.sender.digest for receipt in receipts})
    by_token: dict[str | None, str] = dict(tokens.values_list("digest", "device"))
    is_named = Q(sim__in=iccids) | Q(sim__static_ip__in={receipt.sender.address for receipt in receipts})
    sims = SimAssignment.objects.filter(is_named, end_time=None).values_list("sim", "sim__static_ip", "device")
    by_sim: dict[str | None, str] = {key: device_id for *keys, device_id in sims for key in keys if key}
    found: list[tuple[str | None, str]] = []
    for receipt, iccid in zip(receipts, iccids, strict=True):
        if device_id := by_token.get(receipt.sender.digest):
            found.append((device_id, KnownBy.TOKEN))
        elif device_id := by_sim.get(receipt.sender.address) or by_sim.get(iccid):
            found.append((device_id, KnownBy.SIM))
        else:
            found.append((None, ""))
    return found


def _iccid_in(body: bytes) -> str | None:
    with suppress(Fault):
        return decoding.decode(decoding.parse(body), dictionary.cached()).iccid
    return None
