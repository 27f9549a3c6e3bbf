"""How long the app's two heaviest screens take: a whole fleet's list, and a year's chart."""

import json
import math
import random
import statistics
import time
from datetime import timedelta

from django.utils import timezone

from apps.accounts.models import User
from apps.core import sql
from apps.devices import serials
from apps.devices.models import Authority, Device
from apps.telemetry import days, store
from qapu_stress.benchmark import probes
from qapu_stress.benchmark.figures import Figures

TRIES = 11
VARIABLES = ("VRMS_R", "VRMS_S", "VRMS_T")


def measure(fleet: list[Device], figures: Figures) -> None:
    owner = User.objects.create(username="benchmark-farmer")
    Authority.objects.bulk_create(Authority(device=device, user=owner, role="owner") for device in fleet)
    api = probes.log_in(owner.username)

    def time_screen(name: str, path: str, field: str, expected_length: int) -> None:
        times = []
        for _ in range(TRIES):
            started = time.perf_counter()
            _, reply = api.request("GET", path)
            times.append(time.perf_counter() - started)
            if len(json.loads(reply).get(field, ())) != expected_length:
                raise RuntimeError(f"{path} answered {reply[:300]!r}")
        figures.add(name, 1000 * statistics.median(times), digits=1)

    time_screen("device_list_ms", "/v1/devices?limit=1000", "results", min(len(fleet), 1000))
    old = _create_device_with_a_year()
    old.authorities.create(user=owner, role="owner")
    # A year's chart is drawn from the days' extremes, and a season's from the values.
    for name, length in (("year_chart_ms", 365), ("season_chart_ms", 240)):
        query = f"variables={','.join(VARIABLES)}&start={(timezone.now() - timedelta(length)).date()}T09:30"
        time_screen(name, f"/v1/devices/{old.pk}/chart?{query}", "lines", len(VARIABLES))


def _create_device_with_a_year() -> Device:
    """Its 10-minute readings are written as the raw writer and the window stage write them."""
    device = Device.objects.create(device_id=serials.from_number(2**40))
    now = timezone.now()
    rng = random.Random(3)
    samples = []
    for age in range(365 * 144, 0, -1):
        values = {name: rng.gauss(231 + math.sin(age / 23), 2) for name in VARIABLES}
        samples.append(store.Sample(device.pk, now - timedelta(minutes=10 * age), -age, values))
    store.MEASURED.write(samples)
    days.add(samples)
    sql.execute("ANALYZE")
    return device
