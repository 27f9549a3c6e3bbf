"""Posts packets and calls the API. Every request has a connection of its own, as a device's has."""

import asyncio
import http.client
import json
import random
import re
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

CONNECTIONS = 16
PACKETS_A_BATCH = 1000
HEAD = b"POST %b HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n%b\r\nContent-Length: %d\r\n\r\n"
ACCEPTED = b'{"Event":200}'
DEVICE_ID = re.compile(rb'"ID": ?"(\w+)"')
Address = tuple[str, int]


def token_of(device_id: str) -> str:
    return f"qd_{device_id * 2}"


def _request_for(packet: bytes) -> bytes:
    """It always shows the device's token. A device that has not been given it is admitted by its network."""
    token = token_of(DEVICE_ID.findall(packet)[0].decode()).encode()
    return HEAD % (b"/", b"Content-Type: application/json\r\nAuthorization: Bearer " + token, len(packet)) + packet


def _post(server: Address, request: bytes, expected: bytes) -> None:
    with socket.create_connection(server, timeout=60, source_address=("127.0.0.1", 0)) as connection:
        connection.sendall(request)
        reply = b"".join(iter(lambda: connection.recv(65536), b""))
    if expected not in reply:
        raise RuntimeError(f"A packet was not accepted: {reply[:400]!r}")


def post_each(server: Address, packets: list[bytes]) -> None:
    def post_share(first: int) -> None:
        for packet in packets[first::CONNECTIONS]:
            _post(server, _request_for(packet), ACCEPTED)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(post_share, range(CONNECTIONS)))


def upload(server: Address, packets: list[bytes], *, has_duplicates: bool = False) -> None:
    for first in range(0, len(packets), PACKETS_A_BATCH):
        batch = packets[first : first + PACKETS_A_BATCH]
        expected = b'"rejected":0,' if has_duplicates else b'"inserted":%d,' % len(batch)
        body = b"\n".join(batch)
        _post(server, HEAD % (b"/v1/ingest/batch", b"Content-Type: application/x-ndjson", len(body)) + body, expected)


async def post_as_modem(server: Address, packet: bytes, source: str, seconds: float = 0) -> bytes:
    """Spread the request over `seconds`, as on a weak signal. Like a modem, read the reply only once."""
    reader, writer = await asyncio.open_connection(*server, local_addr=(source, 0))
    request = _request_for(packet)
    size = 20 if seconds else len(request)
    with closing(writer):
        for first in range(0, len(request), size):
            writer.write(request[first : first + size])
            await asyncio.sleep(seconds * size / len(request))
        return await asyncio.wait_for(reader.read(512), 60)


@dataclass
class Api:
    """The REST API as one user sees it. Each request goes to any of the servers."""

    servers: Sequence[Address]
    token: str = ""
    timeout: float = 30

    def request(self, method: str, path: str, body: object = None, idempotency_key: str = "") -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json", "Host": "localhost"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        if idempotency_key:
            headers["Idempotency-Key"] = idempotency_key
        with closing(http.client.HTTPConnection(*random.choice(self.servers), timeout=self.timeout)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def call(self, method: str, path: str, **body: object) -> Any:
        """Return the reply's JSON, for a request that must succeed."""
        status, content = self.request(method, path, body or None)
        if status >= 300:
            raise OSError(f"{path} answered {status}: {content[:300]!r}")
        return json.loads(content)
