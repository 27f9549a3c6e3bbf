"""A project with an admin, two members and wells, driven through the API."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from apps.accounts.models import Project
from tests.support import farm
from tests.support.field import OFF, RUNS

ISTANBUL = ZoneInfo("Europe/Istanbul")
DAY_AND_NIGHT = [{"name": "day", "start": "06:00", "price": "300"}, {"name": "night", "start": "22:00", "price": "120"}]


def at(text):
    """A local time of 2026, such as "06-10 08:00"."""
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=ISTANBUL)


def readings(start, minutes, kw=60, step=30):
    """The packets of one irrigation, from the one that shows the pump off to the one that shows it off again."""
    start = at(start)
    times = [*range(step, minutes, step), minutes]
    running = [
        (
            start + timedelta(minutes=time),
            {"STATUS": RUNS if time < minutes else OFF, "AE_TOT": kw * (time - last) / 60},
        )
        for last, time in zip([0, *times], times, strict=False)
    ]
    before = (start - timedelta(minutes=5), {"STATUS": OFF, "AE_TOT": 0})
    return [before, (start, {"STATUS": RUNS, "AE_TOT": 0}), *running]


class Cooperative:
    def __init__(self, qapu, name="Ova"):
        self.qapu, self.project = qapu, Project.objects.create(name=name)
        self.path = f"/v1/projects/{self.project.pk}"
        self.admin = self.add_person("admin", "Nur", "Er")
        self.ali, self.eda = self.add_person("member", "Ali", "Işık"), self.add_person("member", "Eda", "Çağ")
        self.well = self.add_well()

    def add_person(self, role, first_name, last_name):
        person = self.qapu.add_person(first_name=first_name, last_name=last_name)
        self.project.members.create(user=person.user, role=role)
        return person

    def add_well(self, owner=None):
        well = farm.install(self.qapu, owner or self.admin, since="2026-01-01", project=self.project.pk)
        self.qapu.call("patch", well.site_path, {"project": self.project.pk})
        return well
