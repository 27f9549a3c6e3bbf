"""How long a manual stop takes while other customers read a year of history."""

import asyncio
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.utils import timezone

from apps.devices.models import Device
from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes, pumps
from qapu_stress.benchmark.figures import Figures

LIMIT_SECONDS = 1
CUSTOMERS = 4
PACKETS_A_DAY = 24
READS = ["evidence?"] * 4 + ["series.csv?variable=VRMS_R&", "costs?"] * 2
STOPS = 8


async def measure(figures: Figures) -> None:
    say(f"Storing a year of history for {CUSTOMERS} customers ...")
    devices = fleet.register(CUSTOMERS)
    now = timezone.now()
    fleet.add_tariff(devices, now.date() - timedelta(days=366))
    year = fleet.packets(devices, now, 365 * PACKETS_A_DAY, step_seconds=86400 // PACKETS_A_DAY)
    client.upload(probes.SERVER, list(year))
    probes.settle()
    await _stop_beside_reads("reads_one_customer", devices[:1], figures)
    await _stop_beside_reads("reads_several_customers", devices, figures)


async def _stop_beside_reads(name: str, devices: list[Device], figures: Figures) -> None:
    say(f"Stops beside {len(READS)} heavy reads by {len(devices)} of them ...")
    stopping = pumps.register(STOPS)
    owners = [probes.log_in(f"owner-{pump.device_id}") for pump in stopping]
    start = timezone.localdate() - timedelta(days=365)
    finished = threading.Event()
    readers = []
    waits = []
    async with pumps.online(stopping):
        with ThreadPoolExecutor(len(READS)) as pool:
            try:
                for index, read in enumerate(READS):
                    device_id = devices[index % len(devices)].pk
                    path = f"/v1/devices/{device_id}/{read}start={start}"
                    readers.append(pool.submit(_repeat_read, probes.log_in(f"owner-{device_id}"), path, finished))
                for pump, owner in zip(stopping, owners, strict=True):
                    await asyncio.sleep(0.5)
                    began = time.time()
                    await asyncio.to_thread(owner.call, "POST", f"{pump.path}/commands", command="stop")
                    answered = time.time() - began
                    waits.append(max(answered, await pumps.time_stop(pump, began)))
            finally:
                finished.set()
    statuses = sum((reader.result() for reader in readers), Counter[int]())
    figures.at_most(f"{name}_worst_s", max(waits), LIMIT_SECONDS)
    figures.at_least(f"{name}_served", statuses.pop(200, 0), len(devices))
    figures.add(f"{name}_throttled", statuses.pop(429, 0))
    figures.misses += [f"{name}: a read was answered with {status}" for status in statuses]


def _repeat_read(api: client.Api, path: str, finished: threading.Event) -> Counter[int]:
    statuses = Counter[int]()
    while not finished.is_set():
        status, _ = api.request("GET", path)
        statuses[status] += 1
        if status != 200:
            finished.wait(0.5)
    return statuses
