"""What real networks do: a fleet that reconnects at once, modems that send slowly, and a device that floods."""

import asyncio
import random
import statistics
import time
from datetime import timedelta
from ipaddress import IPv4Address

from django.utils import timezone

from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes
from qapu_stress.benchmark.figures import Figures
from qapu_stress.fake_devices import FakeModem

TROUBLE_SECONDS = 10
RECONNECT_SECONDS = 20
DISTRICT_SHARES = (30, 20, 15, 10, 10, 5, 5, 5)  # percent of the fleet
FIRST_ADDRESS = IPv4Address("127.79.0.1")
FLOOD_CONNECTIONS = 32
TIMED_PACKETS = 200


async def measure(device_count: int, figures: Figures) -> None:
    devices = fleet.register(10 * device_count)
    fleet.issue_tokens(device.pk for device in devices)
    now = timezone.now()
    others = list(fleet.packets(devices[1 : device_count + 1], now, 4))
    timed = others[: 3 * device_count]
    slow = others[3 * device_count :][: device_count // 2 or 1]
    flood = list(fleet.packets(devices[:1], now, 5000))

    await _reconnect(list(fleet.packets(devices, now - timedelta(hours=1), 1)), figures)
    await _time_others("calm", timed[0::3], figures)
    probes.settle()
    slow_senders = [_time_packet(packet, seconds=TROUBLE_SECONDS) for packet in slow]
    await asyncio.gather(*slow_senders, _time_others("dribbling", timed[1::3], figures))
    probes.settle()
    flooders = [_flood(flood, first) for first in range(FLOOD_CONNECTIONS)]
    if not any(await asyncio.gather(*flooders, _time_others("flood", timed[2::3], figures))):
        raise RuntimeError("The flood never reached the limit.")
    probes.settle()


async def _reconnect(packets: list[bytes], figures: Figures) -> None:
    """Power returns to one district after another. All of a district's modems call at once, and retry until served."""
    rng = random.Random(4)
    returns = [rng.uniform(0, RECONNECT_SECONDS) for _ in DISTRICT_SHARES]
    delays = rng.choices(returns, DISTRICT_SHARES, k=len(packets))
    modems = [FakeModem(str(FIRST_ADDRESS + index), 0, [probes.SERVER]) for index in range(len(packets))]
    started = time.monotonic()

    async def call(modem: FakeModem, packet: bytes, delay: float) -> float:
        await asyncio.sleep(started + delay - time.monotonic())
        await modem.send(packet)
        return 1000 * (time.monotonic() - started - delay)

    say(f"{len(packets)} devices reconnect ...")
    waits = await asyncio.gather(*map(call, modems, packets, delays))
    probes.settle()
    figures.add("reconnected", len(waits))
    figures.add("reconnect_retried", sum(bool(modem.refusals) for modem in modems))
    figures.add("reconnect_median_ms", statistics.median(waits), digits=1)
    figures.add("reconnect_slowest_ms", max(waits), digits=1)
    figures.add("reconnect_done_s", time.monotonic() - started, digits=1)


async def _time_packet(packet: bytes, seconds: float = 0) -> float:
    started = time.perf_counter()
    if client.ACCEPTED not in (reply := await client.post_as_modem(probes.SERVER, packet, "127.0.0.1", seconds)):
        raise RuntimeError(f"A packet was not accepted: {reply!r}")
    return 1000 * (time.perf_counter() - started)


async def _flood(packets: list[bytes], index: int) -> bool:
    """Post as fast as one connection can, and return whether Qapu throttled it."""
    deadline = time.monotonic() + TROUBLE_SECONDS
    was_throttled = False
    while time.monotonic() < deadline:
        index = (index + FLOOD_CONNECTIONS) % len(packets)
        was_throttled |= b" 429 " in await client.post_as_modem(probes.SERVER, packets[index], "127.79.255.1")
    return was_throttled


async def _time_others(name: str, packets: list[bytes], figures: Figures) -> None:
    """Time other devices' packets one after another, at a pace that ends before the trouble does."""
    say(f"Timing packets: {name} ...")
    waits = []
    for packet in packets[:TIMED_PACKETS]:
        await asyncio.sleep(0.5 * TROUBLE_SECONDS / TIMED_PACKETS)
        waits.append(await _time_packet(packet))
    figures.add(f"{name}_median_ms", statistics.median(waits), digits=1)
    figures.add(f"{name}_slowest_ms", max(waits), digits=1)
