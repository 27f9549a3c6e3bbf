from typing import Any

import msgspec
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="string").encode


class JSON(BaseRenderer):
    """Money stays decimal, in a string, and a thousand devices take milliseconds."""

    media_type, format, charset = "application/json", "json", None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else _encode(data)


class AlwaysTheFirst(DefaultContentNegotiation):
    """A route has one form, whatever `Accept` says. Only the schema has several."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        if len(renderers) > 1:
            return super().select_renderer(request, renderers, format_suffix)
        return renderers[0], renderers[0].media_type
