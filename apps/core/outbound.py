"""The one guard for calls to addresses that users supply.

A name is looked up once, every address in the answer is checked, and the connection goes to a checked address. So a
second look-up cannot lead elsewhere. Redirects are not followed.
"""

import re
import socket
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpx
from django.conf import settings
from django.utils.http import parse_http_date_safe
from django.utils.module_loading import import_string

from apps.core.envelope import Fault, printable

TIMEOUT_SECONDS = 10
EXCERPT_BYTES = 500
REPLY_BYTES = 65_536
LONGEST_WAIT_SECONDS = 86400
HOST = re.compile(rb"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F:.]*:[0-9a-fA-F:.]*")
NAT64 = ip_network("64:ff9b::/96")
GLOBAL_IPV6 = ip_network("2000::/3")

Address = IPv4Address | IPv6Address


class Unavailable(Fault):
    """The server as a whole is down or busy, whatever it is sent."""

    def __init__(self, code: str, message: str, wait: timedelta = timedelta(0)) -> None:
        super().__init__(code, message, retryable=True)
        self.wait = wait  # as long as it asked for


@dataclass(frozen=True)
class Reply:
    host: str
    status: int
    content: bytes
    retry_after: str

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def excerpt(self) -> str:
        return printable(self.content[:EXCERPT_BYTES].decode(errors="replace"), EXCERPT_BYTES)

    def as_fault(self, reason: str) -> Fault:
        """The status says whether, and when, to try again."""
        message = f"{self.host} answered {self.status} {reason}".strip()
        if 300 <= self.status < 400:
            message += " (redirects are not followed)"
        if self.status in (429, 502, 503, 504):
            return Unavailable("REFUSED", message, _retry_after(self.retry_after))
        return Fault("REFUSED", message, retryable=self.status >= 500 or self.status == 408)


def is_allowed(address: Address) -> bool:
    if isinstance(address, IPv6Address):  # an IPv4 address that is embedded in it is what gets checked
        translated = IPv4Address(int(address) % 2**32) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if any(address in network for network in settings.QAPU_OUTBOUND_NETWORKS):
        return True
    is_public = address.is_global and not address.is_multicast and (address.version == 4 or address in GLOBAL_IPV6)
    return is_public and not import_string(settings.QAPU_IS_DEVICE_ADDRESS)(address)


def check_url(text: str, schemes: Sequence[str] = ("http", "https")) -> httpx.URL:
    """Check all that needs no DNS look-up. This is how a URL is validated when it is saved."""
    try:
        url = httpx.URL(text)
        is_named = url.host and HOST.fullmatch(url.raw_host)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise Fault("BAD_URL", f"This is not a URL: {error}") from None
    if url.scheme not in schemes or not is_named or not 0 < (url.port or 80) < 65536:
        raise Fault("BAD_URL", f"A URL starts with {' or '.join(f'{name}://' for name in schemes)}, and a host.")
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


def resolve(url: httpx.URL) -> list[Address]:
    """The checked addresses of a URL's host. Connect to one of these, and never to the name."""
    try:
        answers = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise Unavailable("UNREACHABLE", f"{url.host} was not found: {error}") from None
    addresses = list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))
    _check(url.host, addresses)
    return addresses


def post(
    text: str, body: bytes, headers: Mapping[str, str], method: str = "POST", context: ssl.SSLContext | None = None
) -> str:
    """The status and the start of the reply. Raises a `Fault` unless it is a 2xx."""
    reply = call(text, body, headers, method, context, longest=EXCERPT_BYTES)
    if not reply.is_success:
        raise reply.as_fault(reply.excerpt)
    return f"{reply.status} {reply.excerpt}".strip()


def call(
    text: str,
    body: bytes,
    headers: Mapping[str, str],
    method: str = "POST",
    context: ssl.SSLContext | None = None,
    longest: int = REPLY_BYTES,
) -> Reply:
    """The reply, whatever its status, cut to `longest` bytes. Raises a `Fault` if none comes."""
    url = check_url(text)
    host = url.raw_host.decode()
    headers = {**headers, "Host": url.netloc.decode(), "User-Agent": "Qapu", "Accept-Encoding": "identity"}
    for address in resolve(url)[:3]:
        request = httpx.Request(method, url.copy_with(host=str(address)), content=body, headers=headers)
        try:
            response, content = _exchange(request, host, context or tls(), longest)
            return Reply(url.host, response.status_code, content, response.headers.get("Retry-After", ""))
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            problem: Exception = error
        except (httpx.HTTPError, ssl.SSLError) as error:
            problem = error
            break
    raise Unavailable("UNREACHABLE", f"{url.host} did not answer: {problem!r}")


def _exchange(request: httpx.Request, host: str, context: ssl.SSLContext, longest: int) -> tuple[httpx.Response, bytes]:
    # httpx times each read, so a server that sends a byte at a time could hold a worker for hours.
    def watch(event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            duplicate = stack.enter_context(info["return_value"].get_extra_info("socket").dup())
            timer = threading.Timer(2 * TIMEOUT_SECONDS, _cut, [duplicate])
            stack.callback(timer.cancel)
            timer.start()

    request.extensions = {"sni_hostname": host, "trace": watch, "timeout": httpx.Timeout(TIMEOUT_SECONDS).as_dict()}
    with ExitStack() as stack, httpx.Client(verify=context, trust_env=False) as client:
        response = stack.enter_context(closing(client.send(request, stream=True)))
        with suppress(httpx.HTTPError, ssl.SSLError):  # the status has come, and it decides
            return response, next(response.iter_raw(longest), b"")
        return response, b""


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _retry_after(text: str) -> timedelta:
    """The header gives seconds, or a date."""
    seconds = float(text) if text.isascii() and text.isdigit() else (parse_http_date_safe(text) or 0) - time.time()
    return timedelta(seconds=min(max(seconds, 0), LONGEST_WAIT_SECONDS))
