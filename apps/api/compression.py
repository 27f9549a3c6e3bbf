"""Saves a phone's data: a read is compressed, and is answered with a 304 if the client has the same reply already."""

from django.http import HttpRequest, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.middleware.http import ConditionalGetMiddleware
from django.utils.cache import patch_cache_control

COMPRESSIBLE = ("application/json", "application/vnd.oai.openapi", "text/csv")


def _is_api_read(request: HttpRequest, response: HttpResponseBase) -> bool:
    is_read = request.method in ("GET", "HEAD") and request.path.startswith("/v1/")
    return is_read and response.status_code == 200 and response.get("Content-Type", "").startswith(COMPRESSIBLE)


class CompressionMiddleware(GZipMiddleware):
    """The length of a compressed reply can give a secret in it away, so such replies are left as they are."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        view = getattr(response, "renderer_context", {}).get("view")
        if _is_api_read(request, response) and not getattr(view, "shows_secrets", False):
            return super().process_response(request, response)
        return response


class NotModifiedMiddleware(ConditionalGetMiddleware):
    """The ETag is a digest of the reply, so it also changes with what only time changes, such as a stale value."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if not _is_api_read(request, response) or response.streaming:
            return response
        patch_cache_control(response, private=True, no_cache=True)
        return super().process_response(request, response)
