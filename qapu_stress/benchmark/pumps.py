"""The benchmark's protected pumps: their rows in Qapu, and the fake pumps that play them."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from ipaddress import IPv4Address
from typing import Any

import httpx
from django.conf import settings
from django.db import transaction
from knox.models import AuthToken

from apps.accounts.models import User
from apps.core import locks
from apps.devices import serials
from apps.devices.models import Authority, Device
from qapu_stress.benchmark import probes
from qapu_stress.benchmark.fake_pump import STOP, FakePump

HIGH_VOLTS = 265
STEPS = [
    {"channel": "inbox", "recipients": "owner"},
    {"channel": "inbox", "recipients": "operators"},
    {"channel": "command", "command": "stop"},
]
DEVICES_A_GROUP = 1000
PATIENCE_SECONDS = 300
FIRST_ADDRESS = IPv4Address("127.78.0.1")


def api(path: str, body: dict[str, Any]) -> None:
    token = AuthToken.objects.create(User.objects.get(username="admin"))[1]
    url, headers = f"http://127.0.0.1:{probes.port()}{path}", {"Authorization": f"Bearer {token}"}
    reply = httpx.post(url, json=body, headers=headers, timeout=60, trust_env=False)
    if not reply.is_success:
        raise RuntimeError(f"{path} answered {reply.text[:300]}")


@transaction.atomic
def _create_devices(device_ids: list[str]) -> None:
    """Each has an owner and an operator of its own. Through the API, their passwords alone would take minutes."""
    devices = [Device.objects.create(device_id=device_id) for device_id in device_ids]
    for role in ("owner", "operator"):
        users = User.objects.bulk_create(User(username=f"{role}-{device.pk}") for device in devices)
        Authority.objects.bulk_create(
            Authority(device=device, user=user, role=role) for device, user in zip(devices, users, strict=True)
        )


def register(count: int, slot: int | None = None) -> list[FakePump]:
    """New pumps with over-voltage protection, all in one lock slot if that is given."""
    taken = set(Device.objects.values_list("pk", flat=True))
    unused = (device_id for device_id in map(serials.from_number, itertools.count(1)) if device_id not in taken)
    device_ids = list(itertools.islice((each for each in unused if slot in (None, locks.slot_of(each))), count))
    _create_devices(device_ids)
    for first in range(0, count, DEVICES_A_GROUP):
        api("/v1/rule-templates/over_voltage", {"devices": device_ids[first:][:DEVICES_A_GROUP], "actions": STEPS})
    servers = [("127.0.0.1", probes.port())]
    return [
        FakePump(device_id, str(FIRST_ADDRESS + number), settings.QAPU_DEVICE_PORT, servers)
        for number, device_id in enumerate(device_ids, start=len(taken))
    ]


@asynccontextmanager
async def online(pumps: list[FakePump]) -> AsyncIterator[None]:
    """They take calls, and Qapu has dealt with a first packet from each."""
    try:
        for pump in pumps:
            await pump.listen()
        await report_all(pumps)
        yield
        await settle(pumps)
    finally:
        for pump in pumps:
            pump.stop_listening()


async def report_all(pumps: list[FakePump]) -> float:
    """Each sends a packet, all at once. Returns the time at which nothing is pending any more."""
    for pump in pumps:
        pump.report()
    return await settle(pumps)


async def settle(pumps: list[FakePump]) -> float:
    async with asyncio.timeout(PATIENCE_SECONDS):
        await asyncio.gather(*(task for pump in pumps for task in pump.unsent))
        while not await asyncio.to_thread(probes.is_settled):
            await asyncio.sleep(0.03)
    return time.time()


async def wait_until(is_done: Callable[[], object], seconds: float) -> None:
    """It gives up without an error, since the caller reports what did not happen."""
    end = time.monotonic() + seconds
    while not is_done() and time.monotonic() < end:
        await asyncio.sleep(0.05)


def trip(pumps: Iterable[FakePump]) -> float:
    """Each reports an over-voltage, all at once. Returns the time before the first packet."""
    began = time.time()
    for pump in pumps:
        pump.volts = HIGH_VOLTS
        pump.report()
    return began


async def time_stop(pump: FakePump, due: float, patience: float) -> float | None:
    """The seconds from `due` until its first stop arrived, or None if none did."""
    await wait_until(lambda: pump.arrivals[STOP], due + patience - time.time())
    return pump.arrivals[STOP][0] - due if pump.arrivals[STOP] else None


def running(pumps: list[FakePump]) -> list[FakePump]:
    for pump in pumps:
        pump.is_running = True
    return pumps
