"""How long the app's heaviest screens take."""

import json
import statistics
import time

from apps.accounts.models import User
from apps.devices.models import Authority, Device
from qapu_stress import client
from qapu_stress.benchmark import probes
from qapu_stress.benchmark.figures import Figures

TRIES = 11


def time_request(api: client.Api, path: str, tries: int = TRIES) -> tuple[float, bytes]:
    """Return the median of the milliseconds that it takes, and the reply."""
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        status, reply = api.request("GET", path)
        times.append(time.perf_counter() - started)
        if status != 200:
            raise RuntimeError(f"{path} answered {status}: {reply[:300]!r}")
    return 1000 * statistics.median(times), reply


def measure_device_list(devices: list[Device], figures: Figures) -> None:
    user = User.objects.create(username="operator-of-all")
    Authority.objects.bulk_create(Authority(device=device, user=user, role="operator") for device in devices)
    milliseconds, reply = time_request(probes.log_in(user.username), "/v1/devices?limit=1000")
    if len(json.loads(reply)["results"]) != min(len(devices), 1000):
        raise RuntimeError(f"The list lacks devices: {reply[:300]!r}")
    figures.add("device_list_ms", milliseconds, digits=1)
