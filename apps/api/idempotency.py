"""A POST that is sent again with the same `Idempotency-Key` gets its first reply, and has no second effect.

The key's row is inserted before the effect and in its transaction. So a concurrent retry waits at the primary key, and
a crash or a refusal leaves neither the row nor the effect. Requests and replies can hold passwords and tokens, so a
request is stored only as a digest, and a reply is encrypted under the client's key together with Qapu's secret key.
"""

import base64
from collections.abc import Callable, Collection
from datetime import datetime
from functools import partial

import msgspec
from cryptography.fernet import Fernet
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from rest_framework.exceptions import NotFound, PermissionDenied, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts import staff
from apps.accounts.models import User
from apps.api import lookups, permissions, renderers
from apps.api.authentication import user_of
from apps.api.models import IdempotencyKey
from apps.core.envelope import Conflict
from apps.devices import access
from apps.devices.models import Device

HEADER = "Idempotency-Key"
REPLAYED = {"Idempotent-Replayed": "true"}
MAX_KEY_LENGTH = 255


class StoredReply(msgspec.Struct):
    status: int
    data: dict[str, object] | None
    language: str
    time: datetime
    device_ids: set[str]  # the devices that the reply is about
    was_for_staff: bool


class IdempotentView(APIView):
    stores_replies = True  # false for a view that keeps the key with the row that it creates
    post: Callable[..., Response]

    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        super().initial(request, *args, **kwargs)
        if request.method == "POST" and hasattr(self, "post") and self.stores_replies and (key := read_key(request)):
            self.post = partial(self._post_once, self.post, key)

    def get_key_owner(self) -> User | None:
        user = self.request._request.user  # registering and resetting a password set this once they know the user
        return user if isinstance(user, User) else None

    def check_replay(self, reply: StoredReply) -> None:
        """Raise if the caller may no longer see the reply."""
        if not self.request.user.is_authenticated:
            return
        user = user_of(self.request)
        if reply.was_for_staff and not staff.has_unlimited_access(user):
            raise PermissionDenied(permissions.IsStaff.message)
        check_devices_visible(user, reply.device_ids, reply.time)
        if "site_id" in self.kwargs:
            lookups.find_site(self.request, self.kwargs["site_id"])
        if "project_id" in self.kwargs:
            lookups.find_managed_project(user, self.kwargs["project_id"])

    @transaction.atomic
    def _post_once(self, post: Callable[..., Response], key: str, request: Request, **kwargs: object) -> Response:
        owner = self.get_key_owner()
        request_digest = _digest("request", key, request.path, request.data or {}).hex()
        # Qapu cannot distinguish anonymous callers, so a key of theirs counts only together with its request.
        key_digest = _digest("key", key, owner.pk if owner else request_digest).hex()
        cipher = Fernet(base64.urlsafe_b64encode(_digest("reply", key, request_digest)))

        row, is_new = IdempotencyKey.objects.get_or_create(
            key_digest=key_digest, defaults={"request_digest": request_digest, "user": owner}
        )
        if is_new:
            response = post(request, **kwargs)
            if response.status_code >= 400:  # A wrong guess commits its count, but must leave the key free.
                row.delete()
                return response
            encrypted = cipher.encrypt(renderers.encode(self._describe_reply(response)))
            # If the request has deleted the caller's account, the row is gone and stays gone.
            IdempotencyKey.objects.filter(pk=row.pk).update(user=self.get_key_owner(), encrypted_reply=encrypted)
            return response

        if row.request_digest != request_digest:
            raise Conflict("KEY_REUSED", _("This idempotency key was used for another request."))
        reply = msgspec.json.decode(cipher.decrypt(bytes(row.encrypted_reply)), type=StoredReply)
        self.check_replay(reply)
        return Response(reply.data, reply.status, headers=REPLAYED | {"Content-Language": reply.language})

    def _describe_reply(self, response: Response) -> StoredReply:
        device_ids = set(getattr(self.request._request, "audited_devices", ()))
        if response.data and response.data.get("device_id"):
            device_ids.add(response.data["device_id"])
        owner = self.get_key_owner()
        return StoredReply(
            response.status_code,
            response.data,
            self.request.LANGUAGE_CODE,
            timezone.now(),
            device_ids,
            was_for_staff=owner is not None and staff.has_unlimited_access(owner),
        )


def read_key(request: Request) -> str | None:
    key = request.headers.get(HEADER, "")
    if len(key) > MAX_KEY_LENGTH:
        raise ValidationError({HEADER: _("It has at most {} characters.").format(MAX_KEY_LENGTH)}, "max_length")
    return key or None


def check_devices_visible(user: User, device_ids: Collection[str], time: datetime) -> None:
    """Raise unless the user may still see what happened on these devices at that time."""
    devices = access.devices_of(user, access.WITH_MEMBERS).filter(pk__in=device_ids)
    if not staff.sees_all(user, Device):
        devices = devices.exclude(owned_since__gt=time)
    if devices.count() < len(device_ids):
        raise NotFound(_("There is no such device."))


def _digest(purpose: str, *parts: object) -> bytes:
    content = msgspec.json.encode(parts, order="sorted")
    return salted_hmac(f"idempotency {purpose}", content, algorithm="sha256").digest()
