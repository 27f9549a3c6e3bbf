"""The benchmark's devices, their settings and their packets."""

import json
import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings

from apps.devices import serials, stations
from apps.devices.models import Device
from apps.pipeline.models import CalibrationAssignment, CalibrationProfile
from apps.rules.models import Rule, RuleGroup

VALUES_A_PACKET = 40
ALARMS: dict[str, list[dict[str, object]]] = {
    "Over-voltage": [
        {"variable": f"VRMS_{phase}", "operator": ">", "threshold": 243, "reset_threshold": 240} for phase in "RST"
    ],
    "Over-current": [{"variable": "IRMS_A", "operator": ">", "threshold": 165, "duration_sec": 600}],
    "Imbalance": [{"variable": "VRMS_IMB", "operator": ">", "threshold": 2, "reset_threshold": 1.5}],
}


def register(count: int, time_zone: str = settings.QAPU_TIME_ZONE) -> list[Device]:
    """Create devices that each have a CT ratio, a calibration profile and three rule groups of their own."""
    rng = random.Random(1 + Device.objects.count())  # A second call makes other devices.
    devices = Device.objects.bulk_create(
        Device(device_id=serials.from_number(rng.getrandbits(48)), ct_ratio=40, time_zone=time_zone)
        for _ in range(count)
    )
    profiles = CalibrationProfile.objects.bulk_create(
        CalibrationProfile(name=device.pk, variable="IRMS", gain=rng.uniform(0.98, 1.02), offset=-0.1)
        for device in devices
    )
    CalibrationAssignment.objects.bulk_create(
        CalibrationAssignment(device=device, profile=profile) for device, profile in zip(devices, profiles, strict=True)
    )
    own_stations = stations.get_or_create([device.pk for device in devices])
    for name, rules in ALARMS.items():
        groups = RuleGroup.objects.bulk_create(RuleGroup(name=name, match_type="any") for _ in devices)
        Rule.objects.bulk_create(Rule(group=group, **rule) for group in groups for rule in rules)
        binding = RuleGroup.stations.through
        binding.objects.bulk_create(binding(rulegroup=g, station=s) for g, s in zip(groups, own_stations, strict=True))
    return devices


def packets(devices: list[Device], end: datetime, slots: int = 144, step_seconds: int = 600) -> Iterator[bytes]:
    """Yield `slots` packets from each device, in time order and up to `end`. The default is one day."""
    rng = random.Random(2)
    end = end.astimezone(devices[0].zone)
    for slot in range(slots):
        for number, device in enumerate(devices):
            time = end - timedelta(seconds=step_seconds * (slots - slot) - step_seconds * number // len(devices))
            yield _packet(device.pk, time, rng)


def _packet(device_id: str, time: datetime, rng: random.Random) -> bytes:
    number = int(device_id[2:7], 16)

    def near(value: float, spread: float, digits: int) -> float:
        return round(rng.gauss(value, spread), digits)

    grid = rng.gauss(231 + 4 * math.sin(time.timestamp() / 13751 + number), 2.5)
    volts = [near(grid, 1.5, 1) for _ in range(3)]
    amps = [near(2.5 + number % 16 / 10, 0.06, 2) for _ in range(3)]
    apparent = [v * a for v, a in zip(volts, amps, strict=True)]
    factor = rng.gauss(0.86, 0.01)
    active = [va * factor for va in apparent]
    reactive = [va * math.sqrt(1 - factor**2) for va in apparent]
    packet = {
        "Info": {"Command": "Timed", "TimeStamp": f"{time:%Y-%m-%d %H:%M:%S}", "ID": device_id, "Firmware": "04.10.23"},
        "Device": {
            "Power": {"B_IV": near(4.1, 0.03, 2), "B_AC": near(-0.15, 0.05, 2), "B_SOC": near(93, 2, 1), "B_CS": 3},
            "IoT": {
                "Firmware": "25.30.226",
                "IMEI": f"49{int(device_id[2:-2], 16) % 10**13:013}",
                "ICCID": f"89900{int(device_id[2:-2], 16) % 10**13:013}",
                "RSSI": rng.randint(65, 80),
                "TAC": 21001 + number % 7,
                "CELLID": 40000 + number % 20000,
                "WDS": 28,
            },
        },
        "Payload": {
            "STATUS": 15,
            "PUBLISH": 267422831,
            "PCB_T": near(38, 2, 1),
            "PCB_H": near(22, 2, 1),
            "FQ": near(50, 0.03, 2),
            "VRMS": volts,
            "IRMS": amps,
            "VHarm": [near(4, 0.3, 1) for _ in range(3)],
            "P": [round(watts, 0) for watts in active],
            "Q": [round(var, 0) for var in reactive],
            "S": [round(va, 0) for va in apparent],
            "AE": [round(watts / 6000, 3) for watts in active],
            "RE_G": [round(var / 6000, 3) for var in reactive],
            "WPIN": near(0.8, 0.1, 1),
            "WPOUT": near(5.6, 0.2, 1),
            "WFOUT": near(182, 4, 1),
        },
    }
    return json.dumps(packet, separators=(",", ":")).encode()
