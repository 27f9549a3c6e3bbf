"""What real networks do: a fleet that reconnects at once, modems that send slowly, and a device that floods."""

import asyncio
import statistics
import time
from datetime import timedelta
from ipaddress import IPv4Address

from django.utils import timezone

from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes
from qapu_stress.benchmark.figures import Figures

TROUBLE_SECONDS = 10
RECONNECT_SECONDS = 20
FLOOD_CONNECTIONS = 32
TIMED_PACKETS = 200


async def measure(device_count: int, figures: Figures) -> None:
    devices = fleet.register(10 * device_count)
    now = timezone.now()
    reconnecting = list(fleet.packets(devices, now - timedelta(hours=1), 1))
    others = list(fleet.packets(devices[1 : device_count + 1], now, 4))
    timed = others[: 3 * device_count]
    slow = others[3 * device_count :][: device_count // 2 or 1]
    flood = list(fleet.packets(devices[:1], now, 5000))

    async def reconnect(index: int) -> float:
        await asyncio.sleep(index * min(RECONNECT_SECONDS / len(devices), 1 / 500))
        return await _time_packet(reconnecting[index], str(IPv4Address("127.79.0.1") + index))

    say(f"{len(devices)} devices reconnect ...")
    started = time.monotonic()
    waits = await asyncio.gather(*map(reconnect, range(len(devices))))
    probes.settle()
    figures.add("reconnected", len(waits))
    figures.add("reconnect_slowest_ms", max(waits), digits=1)
    figures.add("reconnect_done_s", time.monotonic() - started, digits=1)

    await _time_others("calm", timed[0::3], figures)
    probes.settle()
    slow_senders = [_time_packet(packet, seconds=TROUBLE_SECONDS) for packet in slow]
    await asyncio.gather(*slow_senders, _time_others("dribbling", timed[1::3], figures))
    probes.settle()
    flooders = [_flood(flood, first) for first in range(FLOOD_CONNECTIONS)]
    if not any(await asyncio.gather(*flooders, _time_others("flood", timed[2::3], figures))):
        raise RuntimeError("The flood never reached the limit.")
    probes.settle()


async def _time_packet(packet: bytes, source: str = "127.0.0.1", seconds: float = 0) -> float:
    started = time.perf_counter()
    if client.ACCEPTED not in (reply := await client.post_as_modem(probes.SERVER, packet, source, seconds)):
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
