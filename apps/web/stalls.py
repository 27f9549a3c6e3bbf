"""Drops a client that has stopped reading an event stream, which would otherwise keep its connection for ever."""

import asyncio
import socket
from contextlib import suppress

import psutil
from asgiref.typing import ASGISendCallable, ASGISendEvent, HTTPScope

EVENT_STREAM = "text/event-stream"
TIMEOUT_SECONDS = 30.0


def guard(scope: HTTPScope, send: ASGISendCallable) -> ASGISendCallable:
    """`send` waits once the socket's buffers are full. After the hang-up, Django sees an ordinary disconnect."""
    is_event_stream = False

    async def guarded_send(message: ASGISendEvent) -> None:
        nonlocal is_event_stream
        if message["type"] == "http.response.start":
            is_event_stream = any(value == EVENT_STREAM.encode() for _name, value in message["headers"])
        if not (is_event_stream and (client := scope.get("client"))):
            await send(message)
            return
        loop = asyncio.get_running_loop()
        timer = loop.call_later(TIMEOUT_SECONDS, loop.run_in_executor, None, _hang_up, *client)
        try:
            await send(message)
        finally:
            timer.cancel()

    return guarded_send


def _hang_up(host: str, port: int | str) -> None:
    """ASGI cannot close a connection, so this finds its socket. Behind a proxy, the proxy hangs up instead."""
    peer = (host, int(port))
    for connection in psutil.Process().net_connections("tcp"):
        if connection.raddr == peer:
            with suppress(OSError), socket.fromfd(connection.fd, connection.family, connection.type) as copy:
                if copy.getpeername()[:2] == peer:  # The descriptor may have gone to another connection meanwhile.
                    copy.shutdown(socket.SHUT_RDWR)
