"""What the routes that take a code share."""

from collections.abc import Callable
from functools import wraps
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import TypeVar

from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts import audit
from apps.codes.guesses import WrongGuess

V = TypeVar("V", bound=APIView)


def address_of(request: Request) -> str:
    """One IPv6 customer has a whole /64, which therefore counts as one address."""
    text = request.META.get("REMOTE_ADDR", "")
    try:
        address = ip_address(text)
    except ValueError:  # a proxy may pass on anything
        return text
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return str(address)


def counts_wrong_guesses(handler: Callable[[V, Request], Response]) -> Callable[[V, Request], Response]:
    """An error reply usually rolls its request back, which would make every guess free."""

    @wraps(handler)
    def handle(view: V, request: Request) -> Response:
        try:
            return handler(view, request)
        except WrongGuess as error:
            audit.commit_despite_error(request)
            return view.handle_exception(error)

    return handle
