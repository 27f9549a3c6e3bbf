"""Many farmers who each have the app open: how soon each sees a packet of their pump, and what their streams cost."""

import asyncio
import math
import statistics
import time
from contextlib import ExitStack
from datetime import timedelta
from ipaddress import IPv4Address

from django.utils import timezone

from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes
from qapu_stress.benchmark.figures import Figures

STREAMS_A_DEVICE = 2  # so that the usual 1,000 devices make 2,000 streams
PACKETS_A_SECOND = 10  # as many as 6,000 devices send at ten-minute steps
MEDIAN_LIMIT_MS = 300
TIMEOUT_SECONDS = 30
FIRST_ADDRESS = IPv4Address("127.80.0.1")
REQUEST = "GET /v1/stream HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {}\r\n\r\n"


async def measure(device_count: int, figures: Figures) -> None:
    devices = fleet.register(STREAMS_A_DEVICE * device_count)
    tokens = [probes.log_in(f"owner-{device.pk}").token for device in devices]
    client.upload(probes.SERVER, list(fleet.packets(devices, timezone.now() - timedelta(minutes=10), 1)))
    probes.settle()
    fleet.issue_tokens(device.pk for device in devices)
    probes.log_in("admin").call("GET", "/v1/devices?limit=1")  # so that the memory of the API's code is not counted
    packets = list(fleet.packets(devices, timezone.now(), 1, step_seconds=1))

    say(f"Opening {len(tokens)} streams ...")
    memory_before = probes.web_memory_mb()
    with ExitStack() as cleanup:
        readers = [await _open(token, cleanup) for token in tokens]
        say("Timing events ...")
        waits = sorted(await asyncio.gather(*map(_time_event, range(len(packets)), packets, readers)))
        memory = probes.web_memory_mb() - memory_before

    figures.at_least("streams_served", sum(map(math.isfinite, waits)), len(devices))
    figures.at_most("stream_median_ms", min(statistics.median(waits), 1000 * TIMEOUT_SECONDS), MEDIAN_LIMIT_MS)
    figures.add("stream_p95_ms", waits[math.ceil(0.95 * len(waits)) - 1], digits=1)
    figures.add("streams_memory_mb", memory, digits=1)
    figures.add("stream_memory_kb", 1000 * memory / len(readers), digits=1)


async def _open(token: str, cleanup: ExitStack) -> asyncio.StreamReader:
    reader, writer = await asyncio.open_connection(*probes.SERVER)
    cleanup.callback(writer.close)
    writer.write(REQUEST.format(token).encode())
    head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), TIMEOUT_SECONDS)
    if not head.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(f"A stream was refused: {await reader.read(400)!r}")
    return reader


async def _time_event(index: int, packet: bytes, reader: asyncio.StreamReader) -> float:
    """Return the milliseconds from connecting to post the packet until its owner has its values, or infinity."""
    await asyncio.sleep(index / PACKETS_A_SECOND)
    started = time.perf_counter()
    if client.ACCEPTED not in (reply := await client.post_as_modem(probes.SERVER, packet, str(FIRST_ADDRESS + index))):
        raise RuntimeError(f"A packet was not accepted: {reply!r}")
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await reader.readuntil(b"event: values\n")
            await reader.readuntil(b"\n\n")
    except (TimeoutError, asyncio.IncompleteReadError):
        return math.inf
    return 1000 * (time.perf_counter() - started)
