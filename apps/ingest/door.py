"""The devices' door: the device endpoint as a WSGI application, with no middleware and no other route."""

from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse

from django.core.handlers.wsgi import WSGIRequest
from django.db import close_old_connections

from apps.ingest import urls, views

VIEWS = {f"/{route.pattern}": route.callback for route in urls.urlpatterns}


def device_door(environ: dict[str, Any], start_response: StartResponse) -> Iterable[bytes]:
    close_old_connections()
    environ.pop("CONTENT_TYPE", None)  # the body decides, and Django fails on some parameters
    response = VIEWS.get(environ["PATH_INFO"], views.not_found)(WSGIRequest(environ))
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return [response.content]  # a list, which the server sends with the headers in one write
