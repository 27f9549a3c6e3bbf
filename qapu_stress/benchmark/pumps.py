"""The benchmark's protected pumps: their rows in Qapu, and the fake pumps that play them."""

import asyncio
import itertools
import math
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from ipaddress import IPv4Address

from django.conf import settings
from django.db import transaction

from apps.accounts.models import User
from apps.core import locks
from apps.devices import serials
from apps.devices.models import Authority, Device
from qapu_stress.benchmark import probes
from qapu_stress.fake_devices import STOP, FakePump
from qapu_stress.waiting import wait_until

HIGH_VOLTS = 265
STEPS = [
    {"channel": "inbox", "recipients": "owner"},
    {"channel": "inbox", "recipients": "operators"},
    {"channel": "command", "command": "stop"},
]
DEVICES_A_GROUP = 1000
FIRST_ADDRESS = IPv4Address("127.78.0.1")


def register(count: int, slot: int | None = None) -> list[FakePump]:
    """Create running pumps with over-voltage protection, all in one lock slot if that is given."""
    taken = set(Device.objects.values_list("pk", flat=True))
    unused = (device_id for device_id in map(serials.from_number, itertools.count(1)) if device_id not in taken)
    device_ids = list(itertools.islice((each for each in unused if slot in (None, locks.slot_of(each))), count))
    with transaction.atomic():
        devices = [Device.objects.create(device_id=device_id) for device_id in device_ids]
        for role in ("owner", "operator"):  # Through the API, hashing their passwords alone would take minutes.
            users = User.objects.bulk_create(User(username=f"{role}-{device.pk}") for device in devices)
            Authority.objects.bulk_create(
                Authority(device=device, user=user, role=role) for device, user in zip(devices, users, strict=True)
            )
    for first in range(0, count, DEVICES_A_GROUP):
        group = device_ids[first : first + DEVICES_A_GROUP]
        probes.log_in("admin").call("POST", "/v1/rule-templates/over_voltage", devices=group, actions=STEPS)
    pumps = []
    for number, device_id in enumerate(device_ids, start=len(taken)):
        pumps.append(FakePump(device_id, str(FIRST_ADDRESS + number), settings.QAPU_DEVICE_PORT, [probes.SERVER]))
        pumps[-1].is_running = True
    return pumps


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
    """Send a packet from each pump at once, and return the seconds until nothing is pending."""
    began = time.time()
    for pump in pumps:
        pump.report()
    await settle(pumps)
    return time.time() - began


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
