"""The ASGI handler of the API and the admin."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from io import BytesIO

from asgiref.typing import ASGIReceiveCallable, ASGIReceiveEvent, ASGISendCallable, HTTPScope, Scope
from corsheaders.middleware import CorsMiddleware
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.http import HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.utils import translation
from django.utils.translation import gettext as _

from apps.web import bodies, stalls, threads

MAX_BODY_BYTES = 4 * 1024 * 1024
COMMAND_PATH_ENDINGS = ("/commands", "/run", "/send/stop/")


class SiteHandler(ASGIHandler):
    """Django's handler, with a limit on the body, and with shared threads in place of a new one for each request."""

    def load_middleware(self, is_async: bool = False) -> None:
        # Some of the middleware is synchronous, so it is cheapest to run all of it in the view's thread.
        super().load_middleware(is_async=False)

    async def __call__(self, scope: Scope, receive: ASGIReceiveCallable, send: ASGISendCallable) -> None:
        assert scope["type"] == "http"
        # A large body is slow to parse and takes one of a few slots, so neither a command nor a read may have one.
        is_small = scope["method"] in ("GET", "HEAD") or scope["path"].endswith(COMMAND_PATH_ENDINGS)
        limit = bodies.SMALL_BYTES if is_small else MAX_BODY_BYTES
        async with bodies.read(receive, limit) as body:
            scope = with_body_headers(scope, len(body or b""))
            if body is None or len(body) > limit:
                await self.send_response(_refuse_body(scope, is_cut_off=body is None), send)
            else:
                await self.handle(scope, _replay(body, receive, scope["method"]), stalls.guard(scope, send))

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        is_command = request.method != "GET" and request.path.endswith(COMMAND_PATH_ENDINGS)
        group = threads.COMMANDS if is_command else threads.GENERAL
        response = await group.run(self.get_response, request)
        if isinstance(response, StreamingHttpResponse) and not response.is_async:
            response.streaming_content = _stream(iter(response))  # Django would read all of it into memory first.
        return response


def with_body_headers(scope: HTTPScope, length: int) -> HTTPScope:
    """Rewrite the two headers that describe the body, so that Django can read it.

    A chunked body has no length, and would count as empty. Everything here is UTF-8, and Django fails on a charset or
    other parameter that it cannot use, so only a multipart boundary is kept.
    """
    headers = [(b"content-length", b"%d" % length)]
    for name, value in scope["headers"]:
        if name == b"content-type":
            media_type, *parameters = value.split(b";")
            boundary = [parameter for parameter in parameters if parameter.strip().startswith(b"boundary=")]
            headers.append((name, b";".join([media_type, *boundary])))
        elif name != b"content-length":
            headers.append((name, value))
    return {**scope, "headers": headers}


def _replay(body: bytes, receive: ASGIReceiveCallable, method: str) -> ASGIReceiveCallable:
    """Make a `receive` that gives Django the body that has been read already."""
    unread: list[ASGIReceiveEvent] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> ASGIReceiveEvent:
        if unread:
            return unread.pop()
        if method != "GET":
            # Django cancels a request when it learns of a disconnect. A stop must go ahead even if the phone drops out.
            await asyncio.Future()
        return await receive()

    return replay


async def _stream(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """A slow reader holds no thread or connection between chunks, so an iterator may not keep a cursor open."""
    while (chunk := await threads.GENERAL.run(next, chunks, None)) is not None:
        yield chunk


def _refuse_body(scope: HTTPScope, *, is_cut_off: bool) -> JsonResponse:
    request = ASGIRequest({**scope, "query_string": b""}, BytesIO())
    with translation.override(translation.get_language_from_request(request)):
        message = _("The request was cut off.") if is_cut_off else _("The body is too large.")
    response = JsonResponse({"code": "PARSE_ERROR", "message": message, "details": {}}, status=400)
    CorsMiddleware(lambda _request: response).add_response_headers(request, response)  # so that a page can read it
    return response
