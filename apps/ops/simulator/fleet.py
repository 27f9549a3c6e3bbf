"""Registers a simulated fleet, and plays it."""

import asyncio
import re
from argparse import ArgumentTypeError
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Address

from django.core.management import CommandError
from django.db import transaction

from apps.devices import serials
from apps.devices.models import Device, ManufacturerModel, Sim
from apps.ops.simulator import physics
from apps.ops.simulator.player import Player

FIRST_ADDRESS = IPv4Address("127.77.0.0")
FIRST_SERIAL = 0x51_0000_0000
FIRST_STATION = 10_000  # Pumps have the numbers below it, so a device keeps its id in a fleet of any size.


@dataclass(frozen=True)
class Episode:
    """A fault of one device, or of all, for some seconds of the run."""

    fault: str
    device: int | None = None  # counted from 1: the pumps, and then the stations
    begins: float = 0
    ends: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Episode":
        found = re.fullmatch(r"(\w+)(?::(\d+))?(?:@(\d+)(?:-(\d+))?)?", text)
        if not found or found[1] not in physics.FAULTS:
            raise ArgumentTypeError(f"write NAME[:DEVICE][@FROM[-TO]], with one of {', '.join(physics.FAULTS)}")
        device, begins, ends = (None if part is None else int(part) for part in found.groups()[1:])
        if ends is not None and ends <= (begins or 0):
            raise ArgumentTypeError(f"{text} ends before it begins")
        return cls(found[1], device, begins or 0, ends)


def models(pumps: int, stations: int) -> list[physics.WeatherStat]:
    station_numbers = range(FIRST_STATION + 1, FIRST_STATION + stations + 1)
    return [
        *(physics.Pump(serials.from_number(FIRST_SERIAL + number), number) for number in range(1, pumps + 1)),
        *(physics.WeatherStat(serials.from_number(FIRST_SERIAL + number), number) for number in station_numbers),
    ]


def address_of(model: physics.WeatherStat) -> str:
    return str(FIRST_ADDRESS + model.number)


@transaction.atomic
def register(fleet: Sequence[physics.WeatherStat]) -> list[Device]:
    if Device.objects.filter(is_simulated=False).exists():
        raise CommandError("This home holds real devices, and simulated ones never join them; set another QAPU_HOME.")
    kinds = {model.name: model for model in ManufacturerModel.objects.all()}
    devices = []
    for model in fleet:
        is_pump = isinstance(model, physics.Pump)
        fields = {
            "name": f"Well {model.number}" if is_pump else f"Weather {model.number - FIRST_STATION}",
            "model": kinds.get("PowerStat" if is_pump else "WeatherStat"),
            "ct_ratio": physics.CT_RATIO if is_pump else None,
            "is_simulated": True,
        }
        devices.append(Device.objects.get_or_create(pk=model.device_id, defaults=fields)[0])
        running = devices[-1].firmwareassignments.filter(end_time=None).first()
        if running and running.firmware_id != physics.OLD_FIRMWARE:  # The old one lasts only as long as its fault.
            model.firmware = running.firmware_id
        Sim.objects.update_or_create(iccid=model.iccid, defaults={"static_ip": address_of(model)})
    return devices


def schedule(players: Sequence[Player], episodes: Sequence[Episode]) -> None:
    """The episodes' seconds count from now."""
    loop = asyncio.get_running_loop()
    for episode in episodes:
        for player in players if episode.device is None else [players[episode.device - 1]]:
            if episode.begins:
                loop.call_later(episode.begins, partial(player.set_fault, episode.fault, is_present=True))
            else:
                player.device.faults.add(episode.fault)
            if episode.ends:
                loop.call_later(episode.ends, partial(player.set_fault, episode.fault, is_present=False))


async def play(
    players: Sequence[Player], episodes: Sequence[Episode], seconds: float | None, *others: Coroutine[None, None, None]
) -> None:
    schedule(players, episodes)
    tasks = [asyncio.create_task(player.play(delay=index / 100)) for index, player in enumerate(players)]
    tasks += map(asyncio.create_task, others)
    ended, _ = await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_EXCEPTION)
    for task in ended:
        task.result()
