"""A project with an admin, two members and wells, driven through the API."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from apps.accounts.models import Project
from apps.irrigation import backlog
from apps.irrigation.models import Assignment
from tests.support import farm
from tests.support.field import OFF, RUNS

ISTANBUL = ZoneInfo("Europe/Istanbul")
DAY_AND_NIGHT = [{"name": "day", "start": "06:00", "price": "300"}, {"name": "night", "start": "22:00", "price": "120"}]

MAY, JUNE = {"start": "2026-05-01", "end": "2026-06-01"}, {"start": "2026-06-01", "end": "2026-07-01"}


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

    def price(self, price="300", unit="hour", valid_from="2026-01-01", **fields):
        bands = [{"price": price}] if isinstance(price, str) else price
        body = {"unit": unit, "valid_from": valid_from, "bands": bands, **fields}
        return self.admin.api.post(f"{self.path}/prices", body)

    def change_price(self, price, **fields):
        self.admin.call("patch", f"{self.path}/prices/{price.json()['id']}", fields)
        self.qapu.update_irrigations()

    def assign(self, person, start, minutes, field="", well=None):
        """Like a manager's assignment, but it may come before the packets do."""
        device_id, start = (well or self.well).id, at(start)
        end = start + timedelta(minutes=minutes)
        Assignment.objects.filter(device=device_id, start_time=start).delete()
        Assignment.objects.create(device_id=device_id, start_time=start, end_time=end, user=person.user, field=field)
        backlog.add([(device_id, start, end)])

    def irrigate(self, person, start, minutes, field="", well=None):
        (well or self.well).upload(readings(start, minutes))
        if person:
            self.assign(person, start, minutes, field, well)
        self.qapu.update_irrigations()

    def pay(self, person, amount, **fields):
        body = {"user": person.user.pk, "amount": amount, "currency": "TRY", **fields}
        return self.admin.api.post(f"{self.path}/payments", body)

    def account(self, person):
        (account,) = self.admin.rows(f"{self.path}/accounts", user=person.user.pk)
        return account

    def balance(self, person):
        return self.account(person)["balance"]

    def charges(self, *names, **query):
        return [tuple(row[name] for name in names) for row in self.admin.rows(f"{self.path}/charges", **query)]

    def issue(self, person, period, **fields):
        return self.admin.call("post", f"{self.path}/statements", {"user": person.user.pk, **period, **fields})
