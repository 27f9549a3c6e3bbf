"""Devices that send the same packets in every run, and retry until each is accepted."""

import asyncio
import itertools
import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from apps.devices import serials
from apps.ops.simulator import physics
from qapu_stress import client, fake_devices
from qapu_stress.chaos.cluster import Cluster
from qapu_stress.fake_devices import FakeModem
from qapu_stress.waiting import wait_until

PACKETS_A_METER = 200
SENDERS = 16
METERS_A_SENDER = 3  # at a time, so that a compaction has few enough blocks to reach every table between two faults
STRAGGLERS = 2  # of each meter's packets
LIVE_DEVICES = 4
PACKETS_A_LIVE_PACKET = 100
RULE = {"variable": "VRMS_A", "operator": ">", "threshold": 253, "reset_threshold": 245}
STEPS = [{"channel": "inbox"}, {"channel": "command", "command": "restart"}]  # A restart must never be sent twice.


def history(number: int, count: int, end: datetime) -> Iterator[bytes]:
    """Yield one meter's packets in the order of sending. Some are late, and some are resent with new modem readings.

    The last two are the stragglers: one of its first packets again, and one that was held back.
    """
    pump = physics.Pump(serials.from_number(number), number)
    rng = random.Random(number)
    total = 0.0
    late: list[bytes] = []
    stragglers: list[bytes] = []
    for step in range(count, 0, -1):
        pump.faults = {"over_voltage"} if rng.random() < 0.05 else set()
        content = pump.read_content(end - timedelta(minutes=10 * step), "Timed")
        if energy_mode(number) == "counter":
            total += sum(round(pump.amounts[f"AE{phase}"], 5) for phase in range(3))
            content["Payload"]["AE_TOT"] = round(total, 5)
            del content["Payload"]["AE"]
        pump.amounts.clear()
        if step == count - 3:
            stragglers.append(pump.encode(content))
            continue
        if rng.random() < 0.02:
            late.append(pump.encode(content))
        else:
            yield pump.encode(content)
        if step == count:
            stragglers.append(pump.encode(content))
        if rng.random() < 0.02:
            yield pump.encode(content)
        if rng.random() < 0.02:
            late.append(pump.encode(content))
        if late and rng.random() < 0.05:
            yield late.pop(rng.randrange(len(late)))
    yield from late
    yield from stragglers


def energy_mode(number: int) -> str:
    return "counter" if number % 5 == 0 else "interval"


class Fleet:
    """Meters send a past that ends at `end`. Live devices send the present, so their alarms have effects."""

    def __init__(self, cluster: Cluster, packets: int, end: datetime) -> None:
        self.cluster = cluster
        self.end = end
        self.meters = range(1, math.ceil(packets / PACKETS_A_METER) + 1)
        self.histories = [list(history(number, PACKETS_A_METER, end)) for number in self.meters]
        self.senders = [self.modem() for _ in range(SENDERS)]  # The meters share these.
        self.live = {serials.from_number(2**32 + number): self.modem(10 + number) for number in range(LIVE_DEVICES)}
        self.packets_a_live_device = 2 * max(packets // PACKETS_A_LIVE_PACKET // LIVE_DEVICES // 2, 1)
        self.extra: dict[str, FakeModem] = {}  # the devices that only the run with faults has
        self.poisoned: list[str] = []
        self.released = 0.0  # the share of the packets that may be sent so far

    def modem(self, host: int = 1) -> FakeModem:
        return FakeModem(f"{self.cluster.network}.{host}", self.cluster.device_port, self.cluster.servers)

    @property
    def packets(self) -> int:
        planned = len(self.meters) * PACKETS_A_METER + LIVE_DEVICES * self.packets_a_live_device
        return planned + sum(modem.accepted_packets for modem in self.extra.values())

    @property
    def modems(self) -> list[FakeModem]:
        return [*self.senders, *self.live.values(), *self.extra.values()]

    @property
    def tries(self) -> int:
        return sum(modem.accepted_packets + modem.refusals.total() for modem in self.modems)

    def commands_received(self, device_id: str) -> int:
        return sum(map(len, self.live[device_id].arrivals.values()))

    def register(self) -> None:
        call = self.cluster.api.call
        meter_ids = [serials.from_number(number) for number in self.meters]
        for number, device_id in zip(self.meters, meter_ids, strict=True):
            call("POST", "/v1/devices", device_id=device_id, ct_ratio=40, energy_mode=energy_mode(number))
        owner = self.cluster.create_user("owner")
        for device_id in self.live:
            call("POST", "/v1/devices", device_id=device_id, max_power_kw=10_000)  # It sends up to 500 kWh at once.
            call("POST", f"/v1/devices/{device_id}/install", user=owner)
        call("POST", "/v1/rule-groups", name="Sustained", all_devices=True, rules=[RULE | {"duration_sec": 600}])
        call("POST", "/v1/rule-groups", name="High", devices=meter_ids, rules=[RULE])
        call("POST", "/v1/rule-groups", name="Acting", devices=list(self.live), rules=[RULE], actions=STEPS)

    def send_from_new_device(self, made: datetime | None = None, /, **payload: object) -> str:
        """Send one packet, and return its device's id when Qapu has accepted it."""
        device_id = serials.from_number(2**33 + len(self.extra))
        self.extra[device_id] = self.modem()
        asyncio.run(self.extra[device_id].send(fake_devices.packet(device_id, made, **payload)))
        return device_id

    async def send_in_batches(self) -> None:
        self.released = math.inf
        await asyncio.gather(*map(self._send_live, self.live))
        for packets in self.histories:
            await asyncio.to_thread(client.upload, self.cluster.servers[0], packets, has_duplicates=True)

    async def send_individually(self) -> None:
        await asyncio.gather(*map(self._send_live, self.live), *map(self._send_histories, range(SENDERS)))

    async def send_stragglers(self) -> None:
        for packets in self.histories:
            for body in packets[-STRAGGLERS:]:
                await self.senders[0].send(body)

    async def _wait_for_release(self, share: float) -> None:
        await wait_until(lambda: share < self.released)

    async def _send_histories(self, sender: int) -> None:
        histories = [packets[:-STRAGGLERS] for packets in self.histories[sender::SENDERS]]
        in_turn: list[bytes] = []
        for first in range(0, len(histories), METERS_A_SENDER):
            turns = itertools.zip_longest(*histories[first : first + METERS_A_SENDER])
            in_turn += (body for turn in turns for body in turn if body)
        for sent, body in enumerate(in_turn):
            await self._wait_for_release(sent / len(in_turn))
            await self.senders[sender].send(body)

    async def _send_live(self, device_id: str) -> None:
        await self.live[device_id].listen()
        for step in range(self.packets_a_live_device):
            await self._wait_for_release(step / self.packets_a_live_device)
            volts = 230 if step % 2 else 260
            await self.live[device_id].send(fake_devices.packet(device_id, VRMS=[volts] * 3, AE_TOT=step))
