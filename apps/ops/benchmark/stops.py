"""The time from an over-voltage packet's first byte to the rule's verdict, and to the stop's arrival, when idle."""

import json
import socket
import statistics
import time

from django.conf import settings
from django.utils import timezone

from apps.accounts.models import User
from apps.actions.models import Step
from apps.core.models import LoggedEvent
from apps.devices import serials
from apps.devices.models import Authority, Device
from apps.ops.benchmark import load
from apps.rules import presets

STOP = b'"Event":257'


def measure(port: int, count: int) -> dict[str, float]:
    """Each pump has an owner, and a group that tells them by inbox and then stops it."""
    owner = User.objects.create(username="benchmark")
    devices = Device.objects.bulk_create(Device(device_id=serials.from_number(number)) for number in range(count))
    Authority.objects.bulk_create(Authority(device=device, user=owner, role="owner") for device in devices)
    group = presets.create("over_voltage", devices, None, "en")
    Step.objects.create(group=group, position=1, channel="inbox", author=owner)
    Step.objects.create(group=group, position=2, channel="command", command_id="stop", author=owner)
    stops, verdicts = zip(
        *(_time_one(port, each, f"127.78.0.{n}") for n, each in enumerate(devices, start=1)), strict=True
    )
    return {
        "packet_to_verdict_ms": round(statistics.median(verdicts), 1),
        "packet_to_stop_ms": round(statistics.median(stops), 1),
    }


def _time_one(port: int, device: Device, address: str) -> tuple[float, float]:
    time.sleep(0.3)
    info = {"ID": device.pk, "TimeStamp": timezone.now().isoformat()}
    packet = json.dumps({"Info": info, "Payload": {"STATUS": 15, "VRMS": [265, 231, 230]}}).encode()
    with socket.create_server((address, settings.QAPU_DEVICE_PORT)) as pump:
        pump.settimeout(60)
        started, sent = time.perf_counter(), timezone.now()
        load.post_one(port, packet, address)
        with pump.accept()[0] as call:
            if STOP not in call.recv(512):
                raise RuntimeError("The pump was called, but not told to stop.")
            elapsed = time.perf_counter() - started
            call.sendall(b'HTTP/1.1 200 OK\r\n\r\n{"Response":200}')
    verdict = LoggedEvent.objects.get(device_id=device.pk, event="rule.triggered.v1").create_time
    return elapsed * 1000, (verdict - sent).total_seconds() * 1000
