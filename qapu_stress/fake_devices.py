"""Fake modems and pumps. They run in an event loop, so that a thousand of them cost little."""

import asyncio
import json
import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime

from apps.ops.simulator.player import REPORT, START, STOP
from qapu_stress import client

RUNNING_STATUS, OFF_STATUS = 15, 14
GOOD_VOLTS, GOOD_AMPS = 230, 58
TIMEOUT_SECONDS = 180  # for a request with all its retries


def packet(device_id: str, made: datetime | None = None, /, **payload: object) -> bytes:
    info = {"ID": device_id, "TimeStamp": (made or datetime.now(UTC)).isoformat()}
    return json.dumps({"Info": info, "Payload": payload}).encode()


class FakeModem:
    """It sends each packet until Qapu accepts it, and acknowledges the commands that arrive at its address."""

    reply_seconds = 5

    def __init__(self, address: str, port: int, servers: Sequence[client.Address]) -> None:
        self.address = address
        self.port = port
        self.servers = servers
        self.arrivals: dict[int, list[float]] = defaultdict(list)  # the times of the commands, by their code
        self.last_connected = 0.0  # when the connection of the newest command was opened
        self.accepted_packets = 0
        self.refusals = Counter[str]()
        self._sending = asyncio.Lock()

    async def listen(self) -> None:
        self.listener = await asyncio.start_server(self._receive, self.address, self.port)

    async def send(self, body: bytes) -> None:
        async with self._sending, asyncio.timeout(TIMEOUT_SECONDS):
            while client.ACCEPTED not in (reply := await self._post(body)):
                status = re.match(rb"HTTP/1.1 ([3-5]\d\d)", reply)
                self.refusals[status[1].decode() if status else "no answer"] += 1
                await asyncio.sleep(0.3)
        self.accepted_packets += 1

    def acknowledge(self, writer: asyncio.StreamWriter) -> None:
        writer.write(b'HTTP/1.1 200 OK\r\n\r\n{"Response":200}')

    def obey(self, code: int) -> None:
        """A modem without a pump has nothing to switch."""

    async def _post(self, body: bytes) -> bytes:
        with suppress(OSError):
            async with asyncio.timeout(self.reply_seconds):
                return await client.post_as_modem(random.choice(self.servers), body, self.address)
        return b""

    async def _receive(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connected = time.time()
        with suppress(OSError), closing(writer):
            if found := re.search(rb'"Event":(\d+)', await asyncio.wait_for(reader.read(512), 30)):
                self.arrivals[int(found[1])].append(time.time())
                self.last_connected = connected
                self.acknowledge(writer)
                self.obey(int(found[1]))


class FakePump(FakeModem):
    """It obeys a command, and then reports its new state."""

    reply_seconds = 30

    def __init__(self, device_id: str, address: str, port: int, servers: Sequence[client.Address]) -> None:
        super().__init__(address, port, servers)
        self.device_id = device_id
        self.path = f"/v1/devices/{device_id}"
        self.is_running = False
        self.volts = GOOD_VOLTS
        self.amps = GOOD_AMPS
        self.unsent: set[asyncio.Task[None]] = set()

    def make_packet(self) -> bytes:
        status, amps = (RUNNING_STATUS, self.amps) if self.is_running else (OFF_STATUS, 0)
        return packet(self.device_id, STATUS=status, VRMS=[self.volts] * 3, IRMS=[amps] * 3, FQ=50)

    def report(self) -> asyncio.Task[None]:
        """Make a packet now, and send it after the earlier ones. The task ends when Qapu has accepted it."""
        task = asyncio.create_task(self.send(self.make_packet()))
        self.unsent.add(task)
        task.add_done_callback(self.unsent.discard)
        return task

    def obey(self, code: int) -> None:
        if code in (START, STOP):
            self.is_running = code == START
        if code in (START, STOP, REPORT):
            self.report()
