"""A device whose alarm calls a slow webhook every second, so that every process always has work coming."""

import asyncio
import itertools
import re
from collections.abc import Iterator
from contextlib import closing, suppress

from apps.devices import serials
from qapu_stress import fake_devices
from qapu_stress.chaos.cluster import WEBHOOK_HOST
from qapu_stress.chaos.fleet import RULE, Fleet

DEVICE_ID = serials.from_number(2**34)
PACKET_SECONDS = 0.5
ANSWER_SECONDS = 0.3


class Webhooks:
    def __init__(self, fleet: Fleet) -> None:
        self.cluster = fleet.cluster
        self.address = f"{self.cluster.network}.{WEBHOOK_HOST}"
        self.modem = fleet.extra[DEVICE_ID] = fleet.modem()
        self.answered: set[bytes] = set()  # the calls' idempotency keys
        self.faults_ended = False

    def register(self) -> None:
        call = self.cluster.api.call
        call("POST", "/v1/devices", device_id=DEVICE_ID)
        step = {"channel": "webhook", "url": f"http://{self.address}:{self.cluster.device_port}/"}
        call("POST", "/v1/rule-groups", name="Calling", devices=[DEVICE_ID], rules=[RULE], actions=[step])

    async def play(self) -> None:
        self.server = await asyncio.start_server(self._answer, self.address, self.cluster.device_port)
        for volts in itertools.cycle((260, 230)):
            await self.modem.send(fake_devices.packet(DEVICE_ID, VRMS=[volts] * 3))
            if self.faults_ended:
                return
            await asyncio.sleep(PACKET_SECONDS)

    def problems(self) -> Iterator[str]:
        ((alarms,),) = self.cluster.sql(
            "SELECT count(*) FROM alarms WHERE device_id = %s AND name = 'Calling'", DEVICE_ID
        )
        expected = (self.modem.accepted_packets + 1) // 2
        if not alarms == len(self.answered) == expected:
            yield f"webhooks: {expected} over-voltages made {alarms} alarms and {len(self.answered)} calls"

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError), closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
            await asyncio.sleep(ANSWER_SECONDS)
            writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
            self.answered.update(re.findall(rb"(?i)idempotency-key: (\S+)", head))
