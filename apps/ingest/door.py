"""The devices' door: the device endpoint as a WSGI application, with no middleware and no other route."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any
from wsgiref.types import StartResponse

from django.core.handlers.wsgi import WSGIRequest
from django.db import close_old_connections
from django.http import HttpResponse

from apps.core import sql
from apps.ingest import urls, views

log = logging.getLogger(__name__)
VIEWS = {f"/{route.pattern}": route.callback for route in urls.urlpatterns}


def _request(environ: dict[str, Any]) -> WSGIRequest:
    environ.pop("CONTENT_TYPE", None)  # the body decides, and Django fails on some parameters
    return WSGIRequest(environ)


def device_door(environ: dict[str, Any], start_response: StartResponse) -> Iterable[bytes]:
    close_old_connections()
    response = VIEWS.get(environ["PATH_INFO"], views.not_found)(_request(environ))
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return [response.content]  # a list, which the server sends with the headers in one write


def together(environs: Sequence[dict[str, Any]]) -> list[HttpResponse]:
    """Packets that were posted at the same moment. If one of them makes the commit fail, it fails alone."""
    try:
        close_old_connections()
        return views.several([_request(environ) for environ in environs])
    except Exception as error:
        if sql.is_outage(error) or len(environs) == 1:
            log.error("Cannot store packets: %s", error, exc_info=not sql.is_outage(error))
            return [views.refuse(views.NO_STORAGE) for _ in environs]
    for environ in environs:
        environ["wsgi.input"].seek(0)
    return [together([environ])[0] for environ in environs]
