"""What a device's year of full packets takes on disk, and how long its charts and its cost take."""

import json
from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone

from apps.core import sql
from apps.devices.models import Device
from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes, screens
from qapu_stress.benchmark.figures import Figures

VARIABLES = ("VRMS_R", "VRMS_S", "VRMS_T")
SEASON_SHARE = 240 / 365
DAYS_AN_UPLOAD = 7


def measure(day_count: int, figures: Figures) -> None:
    end = (timezone.now() - timedelta(days=32)).date().replace(day=1)  # All months before this are due to be compacted.
    start = end - timedelta(day_count)
    (device,) = fleet.register(1)
    fleet.add_tariff([device], start)
    say(f"Storing {day_count} days of one device ...")
    _store(device, end, day_count)
    for name, (milliseconds, _) in _read(device, start, end).items():
        figures.add(f"{name}_ms", milliseconds, digits=1)


def _store(device: Device, end: date, day_count: int) -> None:
    packets = list(fleet.packets([device], datetime.combine(end, time(), UTC), day_count * fleet.PACKETS_A_DAY))
    client.upload(probes.SERVER, packets)
    probes.settle()


def _read(device: Device, start: date, end: date) -> dict[str, tuple[float, bytes]]:
    """A year's chart is drawn from the days' extremes, and a season's from the values."""
    sql.execute("ANALYZE")
    api = probes.log_in(f"owner-{device.pk}")
    chart = f"chart?variables={','.join(VARIABLES)}&end={end}T09:30"
    queries = {
        "year_chart": f"{chart}&start={start}T09:30",
        "season_chart": f"{chart}&start={end - SEASON_SHARE * (end - start)}T09:30",
        "year_cost": f"costs?start={start}&end={end}",
    }
    timed = {name: screens.time_request(api, f"/v1/devices/{device.pk}/{query}") for name, query in queries.items()}
    lines = [line for name in ("year_chart", "season_chart") for line in json.loads(timed[name][1])["lines"]]
    if not all(line["points"] for line in lines) or not json.loads(timed["year_cost"][1])["totals"]:
        raise RuntimeError("A chart or the cost is empty.")
    return timed
