"""Posts packets to the benchmark's own server, on loopback."""

import socket
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

CONNECTIONS = 16
HEAD = b"POST %b HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\nContent-Type: %b\r\nContent-Length: %d\r\n\r\n"


def _post(port: int, path: bytes, kind: bytes, body: bytes, expected: bytes, source: str = "127.0.0.1") -> None:
    with socket.create_connection(("127.0.0.1", port), timeout=60, source_address=(source, 0)) as connection:
        connection.sendall(HEAD % (path, kind, len(body)) + body)
        reply = b"".join(iter(lambda: connection.recv(65536), b""))
    if expected not in reply:
        raise RuntimeError(f"A packet was not accepted: {reply[:400]!r}")


def post_one(port: int, packet: bytes, source: str = "127.0.0.1") -> None:
    _post(port, b"/", b"application/json", packet, b'{"Event":200}', source)


def post_each(port: int, packets: list[bytes]) -> None:
    """One at a time, each on a new connection."""

    def send(share: Iterable[bytes]) -> None:
        for packet in share:
            post_one(port, packet)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(send, (packets[first::CONNECTIONS] for first in range(CONNECTIONS))))


def upload(port: int, packets: list[bytes]) -> None:
    for first in range(0, len(packets), 1000):
        some = packets[first : first + 1000]
        _post(port, b"/v1/ingest/batch", b"application/x-ndjson", b"\n".join(some), b'"inserted":%d,' % len(some))
