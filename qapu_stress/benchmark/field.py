"""What real networks do: modems that dribble, a fleet that comes back at once, a device that floods; and a long day."""

import asyncio
import statistics
import time
from collections.abc import Coroutine
from datetime import timedelta
from ipaddress import IPv4Address
from typing import Any

from django.utils import timezone

from qapu_stress.benchmark import fleet, load, probes

DRIBBLING_SECONDS = 10
RECONNECT_SECONDS = 20
FLOODERS = 32
SOAK_RATE = 100  # packets a second
ACCEPTED = b'{"Event":200}'


def measure(device_count: int) -> dict[str, float]:
    devices, now = fleet.register(10 * device_count), timezone.now()
    reconnecting = list(fleet.packets(devices, now - timedelta(hours=1), 1))
    others = list(fleet.packets(devices[1 : device_count + 1], now, 4))
    probing, slow = others[: 3 * device_count], others[3 * device_count :][: device_count // 2 or 1]
    flood = list(fleet.packets(devices[:1], now, 5000))

    probes.say(f"{len(reconnecting)} devices reconnect ...")
    started = time.monotonic()
    waits = asyncio.run(_reconnect(reconnecting, min(RECONNECT_SECONDS, len(reconnecting) / 500)))
    figures = {
        "reconnected": len(waits),
        "reconnect_slowest_ms": max(waits),
        "reconnect_done_s": probes.settle() - started,
    }
    for index, (name, trouble) in enumerate(
        {"calm": [], "dribbling": map(_dribble, slow), "flood": [_flood(flood)]}.items()
    ):
        probes.say(f"Timing packets: {name} ...")
        waits = asyncio.run(_beside(list(trouble), probing[index::3][:200]))
        figures |= {f"{name}_median_ms": statistics.median(waits), f"{name}_slowest_ms": max(waits)}
        probes.settle()
    return {name: round(value, 1) for name, value in figures.items()}


async def _post(packet: bytes, source: str = "127.0.0.1", seconds: float = 0) -> bytes:
    reader, writer = await asyncio.open_connection("127.0.0.1", probes.port(), local_addr=(source, 0))
    request = load.HEAD % (b"/", b"application/json", len(packet)) + packet
    size = 20 if seconds else len(request)
    try:
        for first in range(0, len(request), size):
            writer.write(request[first : first + size])
            await asyncio.sleep(seconds * size / len(request))
        return await asyncio.wait_for(reader.read(512), 60)
    finally:
        writer.close()


async def _timed(packet: bytes, source: str = "127.0.0.1", seconds: float = 0) -> float:
    started = time.perf_counter()
    if ACCEPTED not in (reply := await _post(packet, source, seconds)):
        raise RuntimeError(f"A packet was not accepted: {reply!r}")
    return 1000 * (time.perf_counter() - started)


async def _reconnect(packets: list[bytes], seconds: float) -> list[float]:
    async def come_back(index: int) -> float:
        await asyncio.sleep(seconds * index / len(packets))
        return await _timed(packets[index], str(IPv4Address("127.79.0.1") + index))

    return await asyncio.gather(*map(come_back, range(len(packets))))


async def _dribble(packet: bytes) -> None:
    await _timed(packet, seconds=DRIBBLING_SECONDS)


async def _flood(packets: list[bytes]) -> None:
    deadline = time.monotonic() + DRIBBLING_SECONDS

    async def hammer(first: int) -> int:
        refused = 0
        while time.monotonic() < deadline:
            refused += b" 429 " in await _post(packets[(first := first + FLOODERS) % len(packets)], "127.79.255.1")
        return refused

    if not any(await asyncio.gather(*map(hammer, range(FLOODERS)))):
        raise RuntimeError("The flood never reached the limit.")


async def _beside(trouble: list[Coroutine[Any, Any, None]], packets: list[bytes]) -> list[float]:
    """The times of other devices' packets, one after another, while the trouble lasts."""
    running, waits = asyncio.gather(*trouble), []
    for packet in packets:
        await asyncio.sleep(0.5 * DRIBBLING_SECONDS / 200)
        waits.append(await _timed(packet))
    await running
    return waits


def soak(device_count: int, minutes: int) -> dict[str, float]:
    devices, slots = fleet.register(device_count), -(-minutes * 60 * SOAK_RATE // device_count)
    packets, started, samples = fleet.packets(devices, timezone.now(), slots), time.monotonic(), []
    for second in range(1, minutes * 60 + 1):
        load.post_each(probes.port(), [next(packets) for _ in range(SOAK_RATE)])
        time.sleep(max(started + second - time.monotonic(), 0))
        if second % 60 == 0:
            samples.append(probes.memory_mb())
            probes.say(f"Minute {second // 60}: {samples[-1]} MB")
    probes.settle()
    marks = sorted({1, *(max(minutes * sixth // 6, 1) for sixth in range(1, 7))})
    return {f"memory_mb_minute_{minute}": samples[minute - 1] for minute in marks} | {
        "seconds": round(time.monotonic() - started)
    }
