"""The ASGI handler of the device endpoint."""

from io import BytesIO

from asgiref.typing import ASGIReceiveCallable, ASGISendCallable, HTTPScope, Scope
from django.core.handlers.asgi import ASGIHandler, ASGIRequest

from apps.ingest import replies, urls, views
from apps.telemetry.decoding import MAX_BATCH_BYTES
from apps.web import bodies
from apps.web.asgi import with_body_headers

ROUTES = {f"/{route.pattern}": route.callback for route in urls.urlpatterns}


def is_device_request(scope: HTTPScope) -> bool:
    """The fleet's firmware must get a short reply whatever path it asks for, so it never reaches the other routes."""
    if scope["path"] in ROUTES:
        return True
    user_agent = dict(scope["headers"]).get(b"user-agent", b"")
    return replies.needs_short_reply(user_agent.decode("latin-1"))


class DeviceHandler(ASGIHandler):
    """Calls the views of `urls.py` with no middleware and no signals, which would cost more than storing the packet."""

    def load_middleware(self, is_async: bool = False) -> None:
        """Devices have no session, language or CSRF token."""

    async def __call__(self, scope: Scope, receive: ASGIReceiveCallable, send: ASGISendCallable) -> None:
        assert scope["type"] == "http"
        view = ROUTES.get(scope["path"], views.not_found)
        limit = MAX_BATCH_BYTES if view is views.ingest_batch else bodies.SMALL_BYTES
        async with bodies.read(receive, limit) as body:
            if body is None:
                view = views.cut_off
                body = b""
            # No view here has a query, and Django fails on one that is not UTF-8.
            request = ASGIRequest({**with_body_headers(scope, len(body)), "query_string": b""}, BytesIO(body))
            response = await view(request)
        await self.send_response(response, send)
