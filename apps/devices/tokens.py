"""Issuing, rotating and revoking device tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.core import locks
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import events
from apps.devices.models import Device, DeviceToken

PREFIX = "qd_"
RANDOM_BYTES = 24


def digest(token: str) -> str:
    # A token is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def valid() -> QuerySet[DeviceToken]:
    return DeviceToken.objects.filter(Q(expire_time=None) | Q(expire_time__gt=timezone.now()))


@transaction.atomic
def issue(device: Device, by: str, overlap: timedelta = timedelta(0), token: str | None = None) -> str:
    """Store the given token or a new one, and return it. An earlier token still works for `overlap`."""
    locks.hold_rows(locks.Lock.DEVICE, Device.objects.filter(pk=device.pk))
    end = timezone.now() + overlap
    replaced = device.tokens.filter(Q(expire_time=None) | Q(expire_time__gt=end)).update(expire_time=end)
    token = token or PREFIX + secrets.token_urlsafe(RANDOM_BYTES)
    device.tokens.create(digest=digest(token))
    publish(events.TokenIssued(Cause.of_device(device.pk), by=by, rotated=bool(replaced)))
    return token


@transaction.atomic
def revoke(device: Device, by: str) -> bool:
    """End the device's tokens now. False if it had none."""
    if revoked := valid().filter(device=device).update(expire_time=timezone.now()):
        publish(events.TokenRevoked(Cause.of_device(device.pk), by=by))
    return bool(revoked)
