"""A pump for the benchmark and the chaos run. It lives in an event loop, so that a thousand of them cost little."""

import asyncio
import json
import random
import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime

from qapu_stress.benchmark.load import HEAD

START, STOP, REPORT = 256, 257, 262
RUNNING_STATUS, OFF_STATUS = 15, 14
GOOD_VOLTS, GOOD_AMPS = 230, 58
ACK = b'HTTP/1.1 200 OK\r\n\r\n{"Response":200}'
ANSWER_SECONDS = 30
PATIENCE_SECONDS = 180


class FakePump:
    """It sends from its own address and takes calls there. It acknowledges a command, obeys it, and then reports."""

    def __init__(self, device_id: str, address: str, port: int, servers: Sequence[tuple[str, int]]) -> None:
        self.device_id = device_id
        self.address = address
        self.port = port
        self.servers = servers
        self.is_running = False
        self.volts = GOOD_VOLTS
        self.amps = GOOD_AMPS
        self.arrivals: dict[int, list[float]] = {START: [], STOP: []}
        self.accepted_packets = 0
        self.refusals = Counter[str]()
        self.unsent: set[asyncio.Task[None]] = set()
        self._modem = asyncio.Lock()
        self._listener: asyncio.Server | None = None

    async def listen(self) -> None:
        self._listener = await asyncio.start_server(self._take_call, self.address, self.port)

    def stop_listening(self) -> None:
        if self._listener:
            self._listener.close()

    def report(self) -> asyncio.Task[None]:
        """Make a packet now, and send it after the earlier ones. The task ends when Qapu has accepted it."""
        payload = {
            "STATUS": RUNNING_STATUS if self.is_running else OFF_STATUS,
            "VRMS": [self.volts] * 3,
            "IRMS": [self.amps if self.is_running else 0] * 3,
            "FQ": 50,
        }
        packet = {"Info": {"ID": self.device_id, "TimeStamp": datetime.now(UTC).isoformat()}, "Payload": payload}
        task = asyncio.create_task(self._send(json.dumps(packet).encode()))
        self.unsent.add(task)
        task.add_done_callback(self.unsent.discard)
        return task

    def obey(self, code: int) -> None:
        if code in (START, STOP):
            self.is_running = code == START
        if code in (START, STOP, REPORT):
            self.report()

    def answer(self) -> bytes:
        return ACK

    async def _take_call(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError), closing(writer):
            request = await asyncio.wait_for(reader.read(512), ANSWER_SECONDS)
            if found := re.search(rb'"Event":(\d+)', request):
                code = int(found[1])
                self.arrivals.setdefault(code, []).append(time.time())
                writer.write(self.answer())
                self.obey(code)

    async def _send(self, packet: bytes) -> None:
        async with self._modem, asyncio.timeout(PATIENCE_SECONDS):
            while refusal := await self._post(packet):
                self.refusals[refusal] += 1
                await asyncio.sleep(0.3)
        self.accepted_packets += 1

    async def _post(self, packet: bytes) -> str | None:
        """Returns the HTTP status of a refusal, or "no answer"; and None if the packet was accepted."""
        reply = b""
        with suppress(OSError):
            async with asyncio.timeout(ANSWER_SECONDS):
                server = random.choice(self.servers)
                reader, writer = await asyncio.open_connection(*server, local_addr=(self.address, 0))
                with closing(writer):
                    writer.write(HEAD % (b"/", b"application/json", len(packet)) + packet)
                    reply = await reader.read()
        if b'{"Event":200}' in reply:
            return None
        refusal = re.match(rb"HTTP/1.1 ([3-5]\d\d)", reply)
        return refusal[1].decode() if refusal else "no answer"
