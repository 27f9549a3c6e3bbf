"""Fake pumps that play devices of the benchmark's fleet, and obey Qapu's stops."""

import asyncio
import itertools
import math
import random
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from datetime import timedelta
from ipaddress import IPv4Address

from django.conf import settings
from django.utils import timezone

from apps.pipeline import backlog
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes, readings
from qapu_stress.fake_devices import STOP, FakePump
from qapu_stress.waiting import poll, wait_until

HIGH_VOLTS = 265
HISTORY_AGE = timedelta(minutes=20)  # A newer packet could trip a protection by chance.
ADDRESSES = (str(IPv4Address("127.78.0.1") + number) for number in itertools.count())


class FleetPump(FakePump):
    """It sends the fleet's full packet, on a supply so steady that nothing trips by chance."""

    def __init__(self, device_id: str) -> None:
        super().__init__(device_id, next(ADDRESSES), settings.QAPU_DEVICE_PORT, [probes.SERVER])
        self.is_running = True
        self.rng = random.Random(device_id)
        self.reported = timezone.now() - timedelta(minutes=10)

    def make_packet(self) -> bytes:
        now = timezone.now()
        seconds, self.reported = (now - self.reported).total_seconds(), now
        volts = [round(self.rng.gauss(self.volts, 0.5), 1) for _ in range(3)]
        return readings.packet(self.device_id, now.isoformat(), seconds, volts, self.rng, is_running=self.is_running)


def register(count: int, slot: int | None = None, *, with_history: bool = False) -> list[FakePump]:
    """Create running pumps, all in one lock slot if that is given. Their history is a day's packets."""
    devices = fleet.register(count, slot=slot)
    if with_history:
        client.upload(probes.SERVER, list(fleet.packets(devices, timezone.now() - HISTORY_AGE)))
        probes.settle()
    fleet.issue_tokens(device.pk for device in devices)
    return [FleetPump(device.pk) for device in devices]


@asynccontextmanager
async def online(pumps: list[FakePump]) -> AsyncIterator[None]:
    """Within the block the pumps listen for commands, and Qapu has processed a first packet from each."""
    with ExitStack() as cleanup:
        for pump in pumps:
            await pump.listen()
            cleanup.callback(pump.listener.close)
        await report_all(pumps)
        yield
        await settle(pumps)


async def report_all(pumps: list[FakePump]) -> float:
    """Send a packet from each pump at once, and return the seconds until all have left the chain.

    The time leaves out the ticks that follow, as no stop waits for those.
    """
    began = time.time()
    await asyncio.gather(*(pump.report() for pump in pumps))
    await asyncio.to_thread(poll, lambda: not backlog.unfinished().exists(), "the packets", 300, 0.03)
    seconds = time.time() - began
    await settle(pumps)
    return seconds


async def settle(pumps: list[FakePump]) -> None:
    await asyncio.gather(*(task for pump in pumps for task in pump.unsent))
    await asyncio.to_thread(probes.settle, seconds=300, interval=0.03)


def trip(pumps: Iterable[FakePump]) -> float:
    """Report an over-voltage from each pump at once, and return the time before the first packet."""
    began = time.time()
    for pump in pumps:
        pump.volts = HIGH_VOLTS
        pump.report()
    return began


async def time_stop(pump: FakePump, due: float, timeout: float = 60) -> float:
    """Return the seconds from `due` until the pump's first stop arrived, or infinity if none did."""
    await wait_until(lambda: pump.arrivals[STOP], due + timeout - time.time())
    return min(pump.arrivals[STOP], default=math.inf) - due
