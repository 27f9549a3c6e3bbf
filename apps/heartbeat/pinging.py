"""ICMP echo to a whole fleet through one socket. With a socket for each host, each would read every host's reply."""

import random
import select
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from ipaddress import ip_address

import icmplib
from django.utils.translation import gettext_noop

from apps.core.envelope import Fault

SLOWEST_RATE = 1000  # pings a second; a burst would overflow the buffers on the way, and look like loss
NO_RIGHTS = gettext_noop(
    "This process may not ping. Let its group do so with `sysctl net.ipv4.ping_group_range='0 2147483647'`,"
    " or give it CAP_NET_RAW."
)


def open_socket(version: int = 4) -> icmplib.ICMPv4Socket:
    kind = icmplib.ICMPv4Socket if version == 4 else icmplib.ICMPv6Socket
    for privileged in (False, True):
        with suppress(icmplib.SocketPermissionError):
            return kind(privileged=privileged)
    raise Fault("PING_NOT_PERMITTED", NO_RIGHTS)


def ping_all(addresses: Sequence[str], timeout: float, spread: float) -> dict[str, float]:
    """The round trip, in seconds, of each address that answered. Sending takes at most `spread` seconds."""
    interval = min(1 / SLOWEST_RATE, spread / max(len(addresses), 1))
    token = random.randrange(65536)  # It tells this round's replies from late ones of the last.
    sent: dict[str, float] = {}
    answered: dict[str, float] = {}

    def listen(until: float) -> None:
        while len(answered) < len(addresses):
            if not (ready := select.select(list(by_socket), [], [], max(until - time.monotonic(), 0))[0]):
                return
            with suppress(icmplib.ICMPLibError):
                reply = by_socket[ready[0]].receive(timeout=0.01)
                reply.raise_for_status()  # a router's "unreachable" is no answer
                if reply.sequence == token and (trip := time.monotonic() - sent.get(reply.source, -timeout)) <= timeout:
                    answered.setdefault(reply.source, trip)
            if time.monotonic() > until + timeout:  # under a flood there is always something to read
                return

    with ExitStack() as stack:
        sockets = {}
        for version in {ip_address(address).version for address in addresses}:
            with suppress(icmplib.ICMPSocketError):  # a machine without IPv6 reaches none of those
                sockets[version] = stack.enter_context(open_socket(version))
                sockets[version].sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * 1024 * 1024)
                sockets[version].sock.settimeout(0.01)
        by_socket = {opened.sock: opened for opened in sockets.values()}
        started = time.monotonic()
        for index, address in enumerate(addresses):
            listen(started + index * interval)
            with suppress(icmplib.ICMPLibError, KeyError):
                sent[address] = time.monotonic()
                sockets[6 if ":" in address else 4].send(icmplib.ICMPRequest(address, token, token, payload=b"qapu"))
        listen(time.monotonic() + timeout)
    return answered
