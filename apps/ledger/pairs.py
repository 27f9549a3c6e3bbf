"""Issues the page and the signed file as one pair. The page is drawn from the file, and contains it."""

import zlib
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext

from apps.accounts.models import User
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices.models import Device
from apps.ledger import events, evidence, evidence_file, heads, report
from apps.ledger.models import Pair
from apps.ledger.verifying import Unfinished

KEPT = timedelta(hours=1)
FILE = "file"


class Order(NamedTuple):
    device: Device
    user: User
    start: datetime | None
    end: datetime | None
    nominal: float
    unfinished: Unfinished


def page(order: Order, language: str, request: HttpRequest) -> HttpResponse:
    return HttpResponse(report.render(_signed(order, part=language), language, request.build_absolute_uri("/")))


def file(order: Order) -> HttpResponse:
    content = _signed(order, part=FILE)
    disposition = f'attachment; filename="{evidence_file.header_of(content).file_name}"'
    return HttpResponse(content, "text/plain; charset=utf-8", headers={"Content-Disposition": disposition})


def _signed(order: Order, part: str) -> bytes:
    """The signed file. A user who fetches the other part of a recent pair gets that pair's file, and not a new one."""
    ring = heads.keyring()
    if not ring.signer:
        raise Conflict("LEDGER_KEY_MISSING", gettext("This server has no signing key."))
    terms = order.start, order.end, order.nominal, order.device.owned_since, ring.signer_id
    asked = msgspec.json.encode(terms).decode()
    now = timezone.now()
    pair = Pair.objects.filter(user=order.user, device=order.device, asked=asked, issued__gt=now - KEPT).first()
    if pair and part not in pair.fetched:
        Pair.objects.filter(pk=pair.pk, issued=pair.issued).update(fetched=[*pair.fetched, part])
        return zlib.decompress(pair.content)

    gathered = evidence.gather(order.device, order.user, order.start, order.end, order.nominal, order.unfinished)
    header, content = gathered.header, evidence_file.write(gathered, ring)
    kept = {"asked": asked, "issued": now, "fetched": [part], "content": zlib.compress(content)}
    Pair.objects.update_or_create(user=order.user, device=order.device, defaults=kept)
    cause, checksum = Cause.of_device(header.device_id), evidence_file.checksum(content)
    publish(events.EvidenceIssued(cause, start=header.start, end=header.end, by=order.user.pk, sha256=checksum))
    return content
