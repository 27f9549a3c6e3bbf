"""How long a season's report takes for a project of many pumps."""

import json
from datetime import date, datetime, timedelta

from django.db.models import Model
from django.utils import timezone

from apps.accounts.models import Project, User
from apps.core import sql
from apps.devices.models import Device, Site
from apps.irrigation.models import DayTotal, Irrigation, Outage, Spell
from apps.ops.simulator import history, physics
from apps.ops.simulator.history import Phase
from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes, screens
from qapu_stress.benchmark.figures import Figures

DAYS = 180
LIMIT_SECONDS = 2
TRIES = 5


def measure(pump_count: int, figures: Figures) -> None:
    say(f"Storing a season of {DAYS} days for {pump_count} pumps ...")
    end = timezone.localdate()
    start = end - timedelta(DAYS)
    devices = fleet.register(pump_count)
    manager = User.objects.create(username="season-manager")
    project = _make_project(devices, manager, start)
    client.upload(probes.SERVER, _season_of(devices[0], start))
    probes.settle()
    _copy_rows(devices[0], devices[1:])

    api = probes.log_in(manager.username)
    period = f"start={start}&end={end}"
    milliseconds, reply = screens.time_request(api, f"/v1/projects/{project.pk}/report?{period}", TRIES)
    figures.at_most("season_report_s", milliseconds / 1000, LIMIT_SECONDS)

    bill = probes.log_in(f"owner-{devices[0].pk}").call("GET", f"/v1/devices/{devices[0].pk}/costs?{period}")
    rows = json.loads(reply)["results"]
    right = [row for row in rows if row["costs"] == bill["totals"] and row["starts"] >= DAYS]
    figures.at_least("season_report_right_rows", len(right), pump_count)


def _make_project(devices: list[Device], manager: User, start: date) -> Project:
    project = Project.objects.create(name="Cooperative")
    project.members.create(user=manager, role="admin")
    Device.objects.filter(pk__in=[device.pk for device in devices]).update(project=project)
    Site.objects.filter(placements__device__in=devices).update(project=project)
    fleet.add_tariff(devices, start)
    return project


def _season_of(device: Device, first_day: date) -> list[bytes]:
    """The pump runs every night from 20:00 to 08:00, and the power is cut for an hour once a week."""
    start = datetime.combine(first_day, datetime.min.time(), device.zone)
    days = [start + timedelta(number) for number in range(DAYS)]
    phases = [Phase(history.RUNNING, day + timedelta(hours=20), day + timedelta(hours=32)) for day in days]
    phases += [Phase("power_cut", day + timedelta(hours=13), day + timedelta(hours=14)) for day in days[::7]]
    return list(history.packets(physics.Pump(device.pk, 1), phases, start, start + timedelta(DAYS)))


def _copy_rows(first: Device, others: list[Device]) -> None:
    """Give each other pump the rows that Qapu wrote for the first, in the order of time, as a real fleet's lie."""
    step = Irrigation.objects.latest("pk").pk
    _copy(DayTotal, first, others)
    _copy(Outage, first, others)
    _copy(Irrigation, first, others, id=f"id + n * {step}")
    _copy(Spell, first, others, irrigation_id=f"irrigation_id + n * {step}")
    sql.execute("SELECT setval(pg_get_serial_sequence('irrigations', 'id'), max(id)) FROM irrigations")
    sql.execute("VACUUM ANALYZE")


def _copy(model: type[Model], first: Device, others: list[Device], **changed: str) -> None:
    values = {field.attname: field.attname for field in model._meta.concrete_fields if field.attname != "id"}
    values |= {"device_id": "other", **changed}
    table = model._meta.db_table
    sql.execute(
        f"INSERT INTO {table} ({', '.join(values)}) SELECT {', '.join(values.values())}"
        f" FROM {table}, unnest(%s::varchar[]) WITH ORDINALITY k(other, n) WHERE device_id = %s ORDER BY start_time, n",
        [[device.pk for device in others], first.pk],
    )
