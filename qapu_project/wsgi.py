"""The two doors: `application` serves everyone, and `devices` only the device endpoint."""

from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from granian.utils.proxies import wrap_wsgi_with_proxy_headers

people_door = get_wsgi_application()

from apps.ingest.door import VIEWS, device_door  # noqa: E402  (needs the apps loaded)


def either_door(environ: dict[str, Any], start_response: StartResponse) -> Iterable[bytes]:
    door: WSGIApplication = device_door if environ["PATH_INFO"] in VIEWS else people_door
    return door(environ, start_response)


application = wrap_wsgi_with_proxy_headers(either_door, trusted_hosts=settings.QAPU_TRUSTED_PROXIES)
devices = wrap_wsgi_with_proxy_headers(device_door, trusted_hosts=settings.QAPU_TRUSTED_PROXIES)
