"""Devices that send the same packets in every run, and keep trying until each is accepted."""

import http.client
import json
import random
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from apps.devices import serials
from apps.ops.simulator import physics
from qapu_project.launcher.messages import LaunchError

PACKETS_A_DEVICE = 200
SENDERS = 16
PATIENCE_SECONDS = 180
PUMPS, PACKETS_A_PUMP_PACKET = 4, 100
RULES = [{"variable": "VRMS_A", "operator": ">", "threshold": 253, "reset_threshold": 245}]
Address = tuple[str, int]


def history(number: int, count: int, end: datetime) -> Iterator[bytes]:
    """One device's packets, in the order of sending. Some are late, and some come again with fresh modem readings."""
    pump, chance, total = physics.Pump(serials.from_number(number), number), random.Random(number), 0.0
    late: list[bytes] = []
    for step in range(count, 0, -1):
        pump.faults = {"over_voltage"} if chance.random() < 0.05 else set()
        content = pump.content(end - timedelta(minutes=10 * step), "Timed")
        pump.amounts.clear()
        if is_counter(number):
            content["Payload"]["AE_TOT"] = round(total := total + sum(content["Payload"].pop("AE")), 5)
        if chance.random() < 0.02:
            late.append(pump.print(content))
            continue
        yield from (pump.print(content) for _ in range(1 + (chance.random() < 0.03)))
        if late and chance.random() < 0.2:
            yield late.pop()
    yield from late


def is_counter(number: int) -> bool:
    return number % 5 == 0


class Fleet:
    """Meters send a past that ends at `end`. Pumps send the present, so their alarms cause messages and commands."""

    def __init__(self, packets: int, end: datetime, doors: Sequence[Address], network: str, port: int) -> None:
        self.end, self.doors, self.network, self.port = end, doors, network, port
        self.meters = range(1, -(-packets // PACKETS_A_DEVICE) + 1)
        self.pumps = {serials.from_number(2**32 + number): f"{network}.{10 + number}" for number in range(PUMPS)}
        self.pump_packets = 2 * max(packets // PACKETS_A_PUMP_PACKET // PUMPS // 2, 1)
        self.released, self.stop = 0.0, threading.Event()
        self.refusals, self.commands = Counter[str](), Counter[str]()
        self.poisoned: list[str] = []  # devices of one packet each, as are these:
        self.probes: list[str] = []
        self.model_pumps: dict[str, int] = {}  # how many packets each has sent
        self.senders: list[threading.Thread] = []

    @property
    def packets(self) -> int:
        planned = len(self.meters) * PACKETS_A_DEVICE + PUMPS * self.pump_packets
        return planned + len(self.poisoned + self.probes) + sum(self.model_pumps.values())

    def register(self, api: Callable[[str, dict[str, Any]], Any]) -> None:
        for number in self.meters:
            mode = "counter" if is_counter(number) else "interval"
            api("/v1/devices", {"device_id": serials.from_number(number), "ct_ratio": 40, "energy_mode": mode})
        owner = api("/v1/users", {"username": "owner", "password": f"owner of {random.random()}"})["id"]
        for device_id in self.pumps:
            api("/v1/devices", {"device_id": device_id, "max_power_kw": 10_000})  # it sends up to 500 kWh at once
            api(f"/v1/devices/{device_id}/install", {"user": owner})
        api("/v1/rule-groups", {"name": "Sustained", "all_devices": True, "rules": [RULES[0] | {"duration_sec": 600}]})
        api("/v1/rule-groups", {"name": "High", "devices": list(map(serials.from_number, self.meters)), "rules": RULES})
        steps = [{"channel": "inbox"}, {"channel": "command", "command": "restart"}]  # one that must never go twice
        api("/v1/rule-groups", {"name": "Acting", "devices": list(self.pumps), "rules": RULES, "actions": steps})

    def start(self, in_batches: bool) -> None:
        work: list[tuple[Any, ...]] = [(self._play_meters, self.meters[first::SENDERS]) for first in range(SENDERS)]
        if in_batches:
            work = [(self._upload_meters, self.meters)]
        work += [(self._play_pump, device_id) for device_id in self.pumps]
        self.senders = [threading.Thread(target=play, args=[which], daemon=True) for play, which in work]
        for thread in (*self.senders, *(threading.Thread(target=self._listen, args=[name]) for name in self.pumps)):
            thread.start()

    def send(self, body: bytes, source: str | None = None, path: str = "/") -> None:
        deadline, own = time.monotonic() + PATIENCE_SECONDS, (source or f"{self.network}.1", 0)
        while not self.stop.is_set():
            if time.monotonic() > deadline:
                self.stop.set()
                raise LaunchError(f"a packet was not accepted within {PATIENCE_SECONDS} s.")
            connection = http.client.HTTPConnection(*random.choice(self.doors), timeout=5, source_address=own)
            try:
                connection.request("POST", path, body)
                reply = connection.getresponse()
                if b'"Event":200}' in reply.read():
                    return
                self.refusals[str(reply.status)] += 1
            except (OSError, http.client.HTTPException):
                self.refusals["no answer"] += 1
            finally:
                connection.close()
            time.sleep(0.3)

    def _await_share(self, share: float) -> None:
        while share >= self.released and not self.stop.wait(0.02):
            pass

    def _upload_meters(self, numbers: range) -> None:
        for number in numbers:
            self.send(b"\n".join(history(number, PACKETS_A_DEVICE, self.end)), path="/v1/ingest/batch")

    def _play_meters(self, numbers: range) -> None:
        queues = [history(number, PACKETS_A_DEVICE, self.end) for number in numbers]
        sent, total = 0, len(queues) * PACKETS_A_DEVICE * 1.04
        while queues and not self.stop.is_set():
            for queue in list(queues):
                self._await_share(min(sent / total, 0.999))
                self.send(body) if (body := next(queue, None)) else queues.remove(queue)
                sent += 1

    def _play_pump(self, device_id: str) -> None:
        for step in range(self.pump_packets):
            self._await_share(step / self.pump_packets)
            info = {"ID": device_id, "TimeStamp": datetime.now(UTC).isoformat()}
            packet = {"Info": info, "Payload": {"VRMS": [230 if step % 2 else 260] * 3, "AE_TOT": step}}
            self.send(json.dumps(packet).encode(), self.pumps[device_id])

    def _listen(self, device_id: str) -> None:
        with socket.create_server((self.pumps[device_id], self.port)) as server:
            server.settimeout(0.2)
            while not self.stop.is_set():
                with suppress(OSError), server.accept()[0] as call:
                    call.settimeout(20)
                    if b'"Event"' in call.recv(512):
                        self.commands[device_id] += 1
                        call.sendall(b'HTTP/1.1 200 OK\r\n\r\n{"Response":200}')
