"""A PowerStat's full packet, whose 40 values vary as real ones do."""

import json
import math
import random
from datetime import datetime

from qapu_stress.fake_devices import OFF_STATUS, RUNNING_STATUS

VALUES_A_PACKET = 40


def packet(
    device_id: str, stamp: str, seconds: float, volts: list[float], rng: random.Random, *, is_running: bool = True
) -> bytes:
    """Its energy is that of the `seconds` since the device's last packet."""
    number = int(device_id[2:7], 16)

    def near(value: float, spread: float, digits: int) -> float:
        return round(rng.gauss(value, spread), digits)

    amps = [near(2.5 + number % 16 / 10, 0.06, 2) * is_running for _ in range(3)]
    apparent = [v * a for v, a in zip(volts, amps, strict=True)]
    factor = rng.gauss(0.86, 0.01)
    active = [va * factor for va in apparent]
    reactive = [va * math.sqrt(1 - factor**2) for va in apparent]
    content = {
        "Info": {"Command": "Timed", "TimeStamp": stamp, "ID": device_id, "Firmware": "04.10.23"},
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
            "STATUS": RUNNING_STATUS if is_running else OFF_STATUS,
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
            "AE": [round(watts * seconds / 3.6e6, 3) for watts in active],
            "RE_G": [round(var * seconds / 3.6e6, 3) for var in reactive],
            "WPIN": near(0.8, 0.1, 1),
            "WPOUT": near(5.6, 0.2, 1) * is_running,
            "WFOUT": near(182, 4, 1) * is_running,
        },
    }
    return json.dumps(content, separators=(",", ":")).encode()


def timed_packet(device_id: str, due: datetime, seconds: int, rng: random.Random) -> bytes:
    """A running pump's regular packet. A timer is up to a hundredth early, and exact steps would compress too well."""
    early = rng.randint(0, seconds // 100)
    time = datetime.fromtimestamp(due.timestamp() - early, due.tzinfo)
    grid = rng.gauss(231 + 4 * math.sin(time.timestamp() / 13751 + int(device_id[2:7], 16)), 2.5)
    volts = [round(rng.gauss(grid, 1.5), 1) for _ in range(3)]
    return packet(device_id, f"{time:%Y-%m-%d %H:%M:%S}", seconds, volts, rng)
