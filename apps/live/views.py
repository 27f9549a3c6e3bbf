from collections.abc import AsyncGenerator

from django.http import StreamingHttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, permissions
from apps.api.authentication import BearerToken
from apps.api.lookups import find_device
from apps.devices import access
from apps.live import hub, journal, tickets
from apps.live.listeners import Listener
from apps.web.stalls import EVENT_STREAM

MAX_STREAMS_A_USER = 100  # as many as the phones that can be signed in


class EventStreamResponse(StreamingHttpResponse):
    def __init__(self, chunks: AsyncGenerator[bytes, None]) -> None:
        headers = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no", "Connection": "close"}
        super().__init__(chunks, content_type=EVENT_STREAM, headers=headers)
        self.chunks = chunks

    def __aiter__(self) -> AsyncGenerator[bytes, None]:
        """Django closes what this returns. Its own wrapper would leave the chunks to the garbage collector."""
        return self.chunks


class StreamQuery(serializers.Serializer):
    device_id = serializers.CharField(required=False, help_text="Only the events of this device.")
    ticket = serializers.CharField(required=False, help_text="For a client that cannot send `Authorization`.")


def _token_digest(request: Request) -> str:
    return getattr(request.auth, "digest", "")


class StreamView(base.View):
    authentication_classes = [BearerToken, tickets.Ticket]
    http_method_names = ["get"]
    staff_permissions = {"get": [permissions.VIEW_DEVICE]}

    @extend_schema(
        summary="Follow changes as they happen", parameters=[StreamQuery], responses={(200, EVENT_STREAM): str}
    )
    def get(self, request: Request) -> EventStreamResponse:
        """Server-sent events named `values`, `pump`, `command`, `alarm`, `lockout` and `message`, each with JSON that
        has `device_id`. Fetch what you show once the stream is open, and again at the event `refetch`."""
        device_id = self.read_query(StreamQuery).get("device_id")
        listener = Listener(
            self.user.pk,
            _token_digest(request),
            request.LANGUAGE_CODE,
            device_id=find_device(request, device_id, access.WITH_MEMBERS).pk if device_id else None,
            limit=hub.MAX_STREAMS if self.user.is_staff else MAX_STREAMS_A_USER,
        )
        if refusal := hub.HUB.refusal(listener):
            raise refusal
        if "Last-Event-ID" in request.headers:
            listener.ask_to_refetch()
        return EventStreamResponse(hub.HUB.serve(listener, journal.position()))


class StreamTicketSerializer(serializers.Serializer):
    ticket = serializers.CharField(help_text="For `/v1/stream?ticket=`. It works once.")
    expiry = serializers.DateTimeField()


class TicketView(base.View):
    staff_permissions = permissions.OWN_ROLES_ONLY

    @extend_schema(summary="Get a ticket for the stream", request=None, responses={201: StreamTicketSerializer})
    def post(self, request: Request) -> Response:
        """A browser's `EventSource` cannot send `Authorization`, and a token must not be put in a URL."""
        expiry = timezone.localtime() + tickets.LIFETIME
        return Response({"ticket": tickets.issue(_token_digest(request)), "expiry": expiry}, 201)
