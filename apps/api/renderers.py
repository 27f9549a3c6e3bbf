from collections.abc import Iterable

import msgspec
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

encode = msgspec.json.Encoder(enc_hook=str, decimal_format="string").encode


class JSON(BaseRenderer):
    """Unlike DRF's renderer, this writes money as a decimal string, and a thousand devices in milliseconds."""

    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: object, accepted_media_type: str | None = None, renderer_context: object = None) -> bytes:
        return b"" if data is None else encode(data)


class IgnoreAcceptHeader(DefaultContentNegotiation):
    """A route has one format, whatever `Accept` says. Only the schema has several."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        first, *others = renderers
        return super().select_renderer(request, renderers, format_suffix) if others else (first, first.media_type)
