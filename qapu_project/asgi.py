"""What granian serves. `application` has every route, and `devices` has only the device endpoint."""

import sys

import django
from asgiref.typing import ASGIReceiveCallable, ASGISendCallable, HTTPScope
from django.conf import settings
from granian.utils.proxies import wrap_asgi_with_proxy_headers

django.setup(set_prefix=False)

from apps.ingest.asgi import DeviceHandler, is_device_request  # noqa: E402
from apps.web.asgi import SiteHandler  # noqa: E402
from apps.web.orphans import exit_with_parent  # noqa: E402

# After each query, a stop waits this long for every busy thread to release Python's lock. The default is 5 ms.
sys.setswitchinterval(0.0002)
exit_with_parent()

device_handler = DeviceHandler()
site_handler = SiteHandler()


async def dispatch(scope: HTTPScope, receive: ASGIReceiveCallable, send: ASGISendCallable) -> None:
    handler = device_handler if is_device_request(scope) else site_handler
    await handler(scope, receive, send)


application = wrap_asgi_with_proxy_headers(dispatch, settings.QAPU_TRUSTED_PROXIES)
devices = wrap_asgi_with_proxy_headers(device_handler, settings.QAPU_TRUSTED_PROXIES)
