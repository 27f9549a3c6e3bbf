"""A browser's EventSource can send no header, so it puts a ticket in the URL, where logs may keep it.

A ticket therefore works once and for a minute. It stands for the token that asked for it, and ends with that.
"""

import uuid
from datetime import timedelta

from django.core import signing
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from knox.models import AuthToken
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from apps.accounts.models import User
from apps.live.models import SpentTicket

LIFETIME = timedelta(minutes=1)
SALT = "stream ticket"


def valid_tokens() -> QuerySet[AuthToken]:
    return AuthToken.objects.filter(Q(expiry=None) | Q(expiry__gt=timezone.now()), user__is_active=True)


def issue(token_digest: str) -> str:
    return signing.dumps([token_digest, uuid.uuid4().hex], salt=SALT, compress=True)


def spend(ticket: str) -> AuthToken | None:
    try:
        token_digest, nonce = signing.loads(ticket, salt=SALT, max_age=LIFETIME)
    except signing.BadSignature:
        return None
    _spent, is_first_use = SpentTicket.objects.get_or_create(nonce=nonce)
    return valid_tokens().select_related("user").filter(digest=token_digest).first() if is_first_use else None


class Ticket(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, AuthToken] | None:
        if not (ticket := request.query_params.get("ticket")):
            return None
        if not (token := spend(ticket)):
            raise AuthenticationFailed(_("This ticket is wrong, has expired or has been used."), "wrong_ticket")
        return token.user, token


class TicketScheme(OpenApiAuthenticationExtension):
    target_class = Ticket
    name = "streamTicket"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "apiKey", "in": "query", "name": "ticket", "description": "From /v1/stream/tickets."}
