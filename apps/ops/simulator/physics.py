"""What simulated devices measure. Times are local, and each device has its own seeded random numbers."""

import json
import math
import random
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypedDict

FAULTS = {
    "over_voltage": "all phases near 262 V",
    "under_voltage": "all phases near 196 V",
    "lost_phase": "phase S is gone",
    "imbalance": "phase T sags by 9%",
    "over_current": "the motor draws 40% more",
    "dry_running": "no water, and half the current",
    "power_cut": "all phases are gone, and the pump stops",
    "worn_pump": "a fifth less water at the same power",
    "reversed_ct": "the current transformer of phase S is the wrong way round",
    "rain": "it rains 4 mm an hour",
    "weak_signal": "the signal is near -105 dBm",
    "frost": "the air is below freezing",
    "low_battery": "the charge is near 12%",
    "nan": "one reading is a bare NAN",
    "sensor": "the barometer sends a fault code",
    "wrong_clock": "the clock is three hours behind",
    "no_clock": "the clock says 1970",
    "silent": "it sends nothing, and cannot be called",
    "lost_replies": "it misses Qapu's replies, and sends each packet five times",
    "unreachable": "it sends, but cannot be called",
    "nack": "it refuses commands",
    "no_answer": "it obeys commands without answering",
    "stuck": "it acknowledges commands, but the contactor does not move",
    "bad_download": "a firmware image arrives damaged",
    "old_firmware": "it runs 04.00.07, which flashes at once when it is told to download",
    "rounded_status": "bit 31 of STATUS is set, and a float32 loses the low bits",
    "firewall": "it takes calls only from 127.77.255.1, .2 and .3",
}
CT_RATIO = 40
RATED_AMPS = 120  # a motor of about 70 kW
RATED_FLOW = 180  # m³/h
FIRMWARE = "04.10.23"
OLD_FIRMWARE = "04.00.07"


class Content(TypedDict):
    Info: dict[str, str]
    Payload: dict[str, object]


@dataclass
class WeatherStat:
    """A WeatherStat, and what a PowerStat shares with it."""

    device_id: str
    number: int
    faults: set[str] = field(default_factory=set)
    firmware: str = FIRMWARE
    is_running: bool = False

    def __post_init__(self) -> None:
        self.rng = random.Random(self.number)
        self.amounts: dict[str, float] = defaultdict(float)  # since the last packet that was accepted
        self.clock: datetime | None = None

    @property
    def iccid(self) -> str:
        return f"89900177{self.number:010}"

    @property
    def version(self) -> str:
        return OLD_FIRMWARE if "old_firmware" in self.faults else self.firmware

    def near(self, value: float, spread: float, digits: int = 1) -> float:
        return round(self.rng.gauss(value, spread), digits)

    def advance(self, now: datetime) -> None:
        """Let time pass in the present state. Call it before the state changes."""
        hours = (now.timestamp() - self.clock.timestamp()) / 3600 if self.clock else 0
        self.clock = now
        for name, rate in self.rates(now).items():
            self.amounts[name] += rate * hours

    def rates(self, now: datetime) -> dict[str, float]:
        if "rain" in self.faults:
            return {"RA": 4}
        return {"RA": 1.5 if math.sin(now.timestamp() / 86400) > 0.97 else 0}

    def readings(self, now: datetime) -> dict[str, object]:
        warmth = math.cos((now.hour + now.minute / 60 - 15) / 24 * math.tau)
        weather = math.sin(now.timestamp() / 86400)
        return {
            "AT": self.near(-2, 0.5) if "frost" in self.faults else self.near(17 + 8 * warmth - 3 * weather, 0.4),
            "AH": self.near(55 - 20 * warmth + 15 * weather, 2),
            "AP": -102 if "sensor" in self.faults else self.near(955 - 6 * weather, 0.3),
            "WS": math.nan if "nan" in self.faults else abs(self.near(3 + warmth, 1)),
            "WD": self.near(340, 35, 0) % 360,
            "RA": round(self.amounts["RA"], 2),
            "ST": [self.near(16 + depth * warmth, 0.1) for depth in (4, 2, 1)],
        }

    def read_content(self, now: datetime, command: str) -> Content:
        self.advance(now)
        claimed = now - timedelta(hours=3) if "wrong_clock" in self.faults else now
        stamp = "1970-01-01 00:00:00" if "no_clock" in self.faults else f"{claimed:%Y-%m-%d %H:%M:%S}"
        info = {"Command": command, "TimeStamp": stamp, "ID": self.device_id, "Firmware": self.version}
        return {"Info": info, "Payload": self.readings(now)}

    def encode(self, content: Content) -> bytes:
        """Encode a packet. Each attempt to send it has fresh modem readings."""
        charge = self.near(12 if "low_battery" in self.faults else 92, 0.5)
        modem = {"Firmware": "25.30.226", "IMEI": f"3569380{self.number:08}", "ICCID": self.iccid}
        rssi = self.rng.randint(65, 77) + (35 if "weak_signal" in self.faults else 0)
        device = {
            "Power": {"B_IV": round(3.4 + charge * 0.008, 2), "B_SOC": charge},
            "IoT": modem | {"RSSI": rssi},
        }
        packet = {"Info": content["Info"], "Device": device, "Payload": content["Payload"]}
        return json.dumps(packet, separators=(",", ":")).replace("NaN", "NAN").encode()


@dataclass
class Pump(WeatherStat):
    """A PowerStat."""

    is_running: bool = True

    def _by_fault(self, normal: float, **in_fault: float) -> float:
        return next((value for fault, value in in_fault.items() if fault in self.faults), normal)

    def advance(self, now: datetime) -> None:
        """The contactor drops out in a power cut, and stays out afterwards."""
        super().advance(now)
        self.is_running = self.is_running and "power_cut" not in self.faults

    def phases(self, now: datetime) -> list[tuple[float, float, float]]:
        """Return each phase's volts, amps on the transformer's secondary side, and power factor."""
        volts = 231 + 4 * math.cos((now.hour - 3) / 24 * math.tau)  # A rural grid is highest at night.
        volts = self._by_fault(volts, over_voltage=262, under_voltage=196)
        load = self._by_fault(0.95, over_current=1.4, dry_running=0.5)
        amps = RATED_AMPS / CT_RATIO * load * 231 / volts if self.is_running else 0.0
        shares = [1, self._by_fault(1, lost_phase=0), self._by_fault(1, imbalance=0.91)]
        if "power_cut" in self.faults:
            shares = [0, 0, 0]
        strain = self._by_fault(1, lost_phase=math.sqrt(3))
        return [(volts * share, amps * strain * share**3, 0.6 if load < 0.6 else 0.86) for share in shares]

    def rates(self, now: datetime) -> dict[str, float]:
        rates = {"T_Pump": 60.0 if self.is_running else 0.0}
        for index, (volts, amps, factor) in enumerate(self.phases(now)):
            rates[f"AE{index}"] = volts * amps * factor / 1000
            rates[f"RE_G{index}"] = volts * amps * math.sqrt(1 - factor**2) / 1000
        rates["AE1"] *= self._by_fault(1, reversed_ct=-1)
        return rates

    def readings(self, now: datetime) -> dict[str, object]:
        phases = [(self.near(v, v * 0.003), self.near(a, a * 0.01, 2), factor) for v, a, factor in self.phases(now)]
        flow = self._by_fault(RATED_FLOW, dry_running=0, worn_pump=0.8 * RATED_FLOW) if self.is_running else 0
        signs = [1, self._by_fault(1, reversed_ct=-1), 1]
        status = int(self.is_running) + sum(2 << index for index, phase in enumerate(phases) if phase[0])
        if "rounded_status" in self.faults:
            status |= 1 << 31
        (as_float32,) = struct.unpack("f", struct.pack("f", status))
        return {
            "STATUS": int(as_float32),
            "FQ": math.nan if "nan" in self.faults else self.near(50, 0.02, 2),
            "VRMS": [volts for volts, _, _ in phases],
            "IRMS": [amps for _, amps, _ in phases],
            "P": [round(sign * math.prod(phase)) for sign, phase in zip(signs, phases, strict=True)],
            "Q": [round(volts * amps * math.sqrt(1 - factor**2)) for volts, amps, factor in phases],
            "S": [round(volts * amps) for volts, amps, _ in phases],
            **{name: [round(self.amounts[f"{name}{index}"], 5) for index in range(3)] for name in ("AE", "RE_G")},
            "T_Pump": round(self.amounts["T_Pump"], 2),
            "WPOUT": self.near(5.6, 0.1) if flow else 0,
            "WFOUT": self.near(flow, 3) if flow else 0,
            "PCB_T": self.near(38 if self.is_running else 30, 0.5),
        }
