"""How long the app's two heaviest screens take: a whole fleet's list, and a year's chart."""

import http.client
import json
import math
import random
import statistics
import time
from datetime import timedelta

from django.utils import timezone
from knox.models import AuthToken

from apps.accounts.models import User
from apps.core import sql
from apps.devices import serials
from apps.devices.models import Authority, Device
from apps.telemetry import days, store
from apps.telemetry.store import Sample

TRIES = 11
VARIABLES = ("VRMS_R", "VRMS_S", "VRMS_T")


def measure(port: int, fleet: list[Device]) -> dict[str, float]:
    owner = User.objects.create(username="benchmark-farmer")
    Authority.objects.bulk_create(Authority(device=device, user=owner, role="owner") for device in fleet)
    token = AuthToken.objects.create(owner)[1]
    figures = {"device_list_ms": _median_ms(port, token, "/v1/devices?limit=1000", "results", min(len(fleet), 1000))}

    old = _device_with_a_year()
    old.authorities.create(user=owner, role="owner")
    for name, length in (("year_chart_ms", 365), ("season_chart_ms", 240)):  # from its days; from its values
        start = (timezone.now() - timedelta(length)).date()
        path = f"/v1/devices/{old.pk}/chart?variables={','.join(VARIABLES)}&start={start}T09:30"
        figures[name] = _median_ms(port, token, path, "lines", len(VARIABLES))
    return figures


def _device_with_a_year() -> Device:
    """Its 10-minute readings are written as the raw writer and the window stage write them."""
    device, now, chance = Device.objects.create(device_id=serials.from_number(2**40)), timezone.now(), random.Random(3)
    samples = [
        Sample(
            device.pk,
            now - timedelta(minutes=10 * n),
            -n,
            {v: chance.gauss(231 + math.sin(n / 23), 2) for v in VARIABLES},
        )
        for n in range(365 * 144, 0, -1)
    ]
    store.MEASURED.write(samples)
    days.add(samples)
    sql.execute("ANALYZE")
    return device


def _median_ms(port: int, token: str, path: str, field: str, expected: int) -> float:
    times = []
    for _ in range(TRIES):
        connection, started = http.client.HTTPConnection("127.0.0.1", port, timeout=60), time.perf_counter()
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        reply = connection.getresponse().read()
        times.append(time.perf_counter() - started)
        connection.close()
        if len(json.loads(reply).get(field, ())) != expected:
            raise RuntimeError(f"{path} answered {reply[:300]!r}")
    return round(1000 * statistics.median(times), 1)
