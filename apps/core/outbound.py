"""The one guard for calls to addresses that users supply.

A name is looked up once, every address in the answer is checked, and the connection goes to a checked address. So a
second look-up cannot lead elsewhere. Redirects are not followed.
"""

import re
import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpx
from django.conf import settings
from django.utils.module_loading import import_string

from apps.core.envelope import Fault

TIMEOUT_SECONDS = 10
HOST = re.compile(rb"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F:.]*:[0-9a-fA-F:.]*")
NAT64 = ip_network("64:ff9b::/96")
GLOBAL_IPV6 = ip_network("2000::/3")

Address = IPv4Address | IPv6Address


def is_allowed(address: Address) -> bool:
    if isinstance(address, IPv6Address):  # an IPv4 address in IPv6 clothing is judged as itself
        translated = IPv4Address(int(address) % 2**32) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if any(address in network for network in settings.QAPU_OUTBOUND_NETWORKS):
        return True
    is_public = address.is_global and not address.is_multicast and (address.version == 4 or address in GLOBAL_IPV6)
    return is_public and not import_string(settings.QAPU_IS_DEVICE_ADDRESS)(address)


def check_url(text: str) -> httpx.URL:
    """What can be told without a look-up, which is how a URL is checked when it is saved."""
    try:
        url = httpx.URL(text)
        is_named = url.host and HOST.fullmatch(url.raw_host)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise Fault("BAD_URL", f"This is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not is_named or not 0 < (url.port or 80) < 65536:
        raise Fault("BAD_URL", "A URL starts with http:// or https://, and a host.")
    try:
        literal = ip_address(url.host)
    except ValueError:
        return url
    _check(url.host, [literal])
    return url


def _check(host: str, addresses: list[Address]) -> None:
    if not all(map(is_allowed, addresses)):
        raise Fault("FORBIDDEN_ADDRESS", f"{host} is not a public address, and not in QAPU_OUTBOUND_NETWORKS.")


@cache
def tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def post(text: str, body: bytes, headers: Mapping[str, str]) -> None:
    """Raises a `Fault` unless the answer is a 2xx. Its body is not read."""
    url = check_url(text)
    host = url.raw_host.decode()
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise Fault("UNREACHABLE", f"{url.host} was not found: {error}", retryable=True) from None
    addresses = list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))
    _check(url.host, addresses)

    headers = {**headers, "Host": url.netloc.decode(), "User-Agent": "Qapu"}
    for address in addresses[:3]:
        try:
            return judge(_status(url.copy_with(host=str(address)), host, body, headers), url.host)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            problem: Exception = error
        except httpx.HTTPError as error:
            problem = error
            break
    raise Fault("UNREACHABLE", f"{url.host} did not answer: {problem!r}", retryable=True)


def _status(url: httpx.URL, host: str, body: bytes, headers: Mapping[str, str]) -> int:
    # httpx times each read, so a server that dribbles could hold a worker for hours. Hence a timer on the socket.
    def watch(event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            duplicate = stack.enter_context(info["return_value"].get_extra_info("socket").dup())
            timer = threading.Timer(2 * TIMEOUT_SECONDS, _cut, [duplicate])
            stack.callback(timer.cancel)
            timer.start()

    with ExitStack() as stack, httpx.Client(verify=tls(), trust_env=False, timeout=TIMEOUT_SECONDS) as client:
        extensions = {"sni_hostname": host, "trace": watch}
        with client.stream("POST", url, content=body, headers=headers, extensions=extensions) as response:
            return response.status_code


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def judge(status: int, host: str) -> None:
    if not 200 <= status < 300:
        note = " Redirects are not followed." if 300 <= status < 400 else ""
        raise Fault("REFUSED", f"{host} answered {status}.{note}", retryable=status >= 500 or status in (408, 429))
