"""What happens on the farm that `make_release.py` records. It is written for the newest release under `recorded/`."""

import json
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta

import time_machine
from django.conf import settings
from django.core.management import call_command
from django.test.utils import setup_test_environment
from django.utils import timezone
from django_celery_beat.models import PeriodicTask
from django_celery_beat.schedulers import DatabaseScheduler

from apps.accounts.models import User
from qapu_project import celery_app
from tests.support.driver import Device, Qapu
from tests.support.field import Field, Pump
from tests.support.live import PASSWORD
from tests.support.packets import packet
from tests.support.parties import Web

INSTALLED = datetime(2025, 2, 10, 6, tzinfo=UTC)
SUMMER = datetime(2025, 6, 29, 6, tzinfo=UTC)
LAST_DAY = datetime(2025, 7, 2, 9, tzinfo=UTC)
WINTER_RANGE, SUMMER_RANGE = "start=2025-02-01&end=2025-03-01", "start=2025-06-01&end=2025-08-01"
PEOPLE = ("owner", "operator", "viewer", "manager", "neighbour")
PUMPS = ("tripped", "serviced", "timed_run", "waiting_stop", "replaced_stop", "protected", "stop_schedule", "burnt")
RUNNING = {"STATUS": 15, "VRMS": [230.5, 228.25, 232], "IRMS": [58, 59.5, 57], "FQ": 50.01, "WPOUT": 5.2}
IDLE = RUNNING | {"STATUS": 14, "IRMS": [0, 0, 0], "WPOUT": 0}
STOP = {"channel": "command", "command": "stop"}
BANDS = [
    {"name": "day", "start": "06:00", "price": "3.10"},
    {"name": "peak", "start": "17:00", "price": "5.25"},
    {"name": "night", "start": "22:00", "price": "1.70"},
]


class SimPump(Pump):
    """A pump whose SIM has a static address."""

    def __init__(self, field, name):
        Device.__init__(self, field.qapu, field.qapu.add_device(name=name).id)
        number = len(field.pumps) + 1
        self.field, self.address, self.iccid = field, f"127.8.0.{number}", f"8990010000000008{number:02}"
        self.requests, self.answer, self.held = [], 200, []
        self.qapu.call("post", "/v1/sims", {"iccid": self.iccid, "static_ip": self.address})
        self.listen()
        field.pumps.append(self)

    def post(self, **payload):
        self.qapu.clock.shift(timedelta(seconds=1))
        body = packet(self.id, timezone.now(), iot={"ICCID": self.iccid}, info={"Firmware": "04.10.23"}, **payload)
        self.qapu.accept(body, address=self.address)
        self.qapu.work()


class Farm:
    def __init__(self, field, web):
        self.field, self.staff, self.clock, self.web = field, field.qapu, field.qapu.clock, web
        self.people = {"admin": self.staff}
        for name in PEOPLE:
            account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
            self.staff.call("post", "/v1/users", account | {"language": "tr" if name == "neighbour" else "en"})
            user = User.objects.get(username=name)
            self.people[name] = Qapu(user, self.clock, self.staff.committing)
            self.people[name].id = user.pk
        self.owner, self.operator, self.manager = (self.people[name] for name in ("owner", "operator", "manager"))
        self.pumps = {name: SimPump(field, name) for name in PUMPS}
        self.station = self.staff.add_device(name="Hava istasyonu, Çumra")
        self.station_token = self.staff.command("token", "issue", self.station.id).strip()

    def install(self):
        self.project = self.staff.call("post", "/v1/projects", {"name": "Konya cooperative"})["id"]
        project_path = f"/v1/projects/{self.project}"
        self.staff.call("post", f"{project_path}/members", {"user": self.manager.id, "role": "admin"})
        self.key = self.manager.call("post", f"{project_path}/keys", {"name": "Billing", "role": "viewer"})["token"]
        self.sites = {}
        for name, pump in self.pumps.items():
            owner = self.people["neighbour"] if name == "stop_schedule" else self.owner
            self.sites[name] = owner.call("post", "/v1/sites", {"name": f"Well: {name}"})["id"]
            self.staff.call("post", f"{pump.path}/install", {"user": owner.id, "site": self.sites[name]})
        self.staff.call("post", f"{self.station.path}/install", {"user": self.owner.id})
        for name in ("tripped", "protected", "timed_run", "burnt"):
            pump = self.pumps[name]
            pump.change(project=self.project)
            for role in ("operator", "viewer"):
                self.owner.call("post", f"{pump.path}/authorities", {"user": self.people[role].id, "role": role})
        self.pumps["serviced"].change(energy_mode="counter", ct_ratio=2, rest_sec=600)

        tariff = {"name": "Three bands", "versions": [{"valid_from": "2025-01-01", "bands": BANDS}]}
        tariff_id = self.staff.call("post", "/v1/tariffs", tariff)["id"]
        for name in ("tripped", "serviced", "burnt"):
            site = f"/v1/sites/{self.sites[name]}"
            motor = {"type": "motor", "name": "Submersible", "nameplate": {"rated_current_a": 60}}
            self.owner.call("post", f"{site}/equipment", motor | {"device": self.pumps[name].id})
            contract = {"tariff": tariff_id, "power_kva": "100", "start": "2025-01-01"}
            self.owner.call("post", f"{site}/contracts", contract)
            entry = {"date": "2025-06-15", "kind": "expense", "category": "Repairs", "amount": "1250.50"}
            self.owner.call("post", f"{site}/entries", entry)
        self.operator.call("post", "/v1/notes", {"device_id": self.pumps["tripped"].id, "text": "Şalter <değişti>"})
        self.owner.call("post", "/v1/notes", {"site": self.sites["burnt"], "text": "The gate's key is at the shed."})
        partner = {"name": "Water board", "target_url": self.web.url, "period": "1m"}
        self.manager.call("post", f"{project_path}/egress-policies", partner)

    def write_rules(self):
        ids = {name: pump.id for name, pump in self.pumps.items()}
        steps = [STOP, {"channel": "inbox", "recipients": "everyone"}, {"channel": "webhook", "url": self.web.url}]
        over_current = {"variable": "IRMS_R", "operator": ">", "threshold": 100, "reset_threshold": 90}
        own = {"name": "Over-current", "devices": [ids["protected"], ids["burnt"]], "rules": [over_current]}
        self.operator.call("post", "/v1/rule-groups", own | {"cooldown_sec": 1800, "actions": steps[:2]})
        self.owner.call("post", "/v1/rule-templates/over_voltage", {"devices": [ids["tripped"]], "actions": steps})
        self.owner.call("post", "/v1/rule-templates/over_current", {"devices": [ids["tripped"]], "actions": [STOP]})
        self.owner.call("post", "/v1/rule-templates/frost", {"devices": [self.station.id]})
        pressure = {"variable": "WPOUT", "operator": ">", "threshold": 9, "duration_sec": 120}
        for_project = {"name": "Burst pressure", "project": self.project, "rules": [pressure], "actions": steps[:2]}
        self.manager.call("post", "/v1/rule-groups", for_project)
        frequency = {"variable": "FQ", "operator": "<", "threshold": 47}
        for_fleet = {"name": "Low frequency", "all_devices": True, "rules": [frequency], "actions": steps[:2]}
        self.staff.call("post", "/v1/rule-groups", for_fleet)

    def send_history(self, start, count):
        """Readings five hours apart, so that they fall into every band of the tariff."""
        for number in range(count):
            self.clock.move_to(start + timedelta(hours=5 * number), tick=False)
            interval = {"AE": [10 + number, 10.25, 9.5], "RE_G": [2, 2.5, 1.75]}
            self.pumps["tripped"].post(**RUNNING, **interval, WELL_LEVEL=40 - number)
            self.pumps["serviced"].post(**RUNNING, AE_TOT=(timezone.now() - INSTALLED) // timedelta(hours=1) * 3)
            weather = packet(self.station.id, timezone.now(), AT=1.5 if number == 1 else 18 + number, AH=45, R=0.2)
            self.staff.accept(weather, token=self.station_token)
            self.staff.work()

    def archive_the_winter(self):
        """Returns the answers that must come back when the archive is restored."""
        path = f"{self.pumps['tripped'].path}/series?variable=VRMS_R&{WINTER_RANGE}"
        answers = {path: self.staff.call("get", path)}
        self.clock.move_to(SUMMER - timedelta(days=1), tick=False)
        self.staff.work()
        self.staff.command("archive")
        self.staff.command("purge")
        return answers

    def swap(self):
        burnt, spare = self.pumps["burnt"], SimPump(self.field, "spare")
        burnt.post(**RUNNING, AE=[4, 4, 4])
        burnt.post(**IDLE, AE=[1, 1, 1])
        self.staff.wait(minutes=10)
        self.owner.call("post", f"{burnt.path}/lockouts", {"note": "The panel is burnt."})
        self.staff.call("post", f"{burnt.path}/replace", {"new_device_id": spare.id})
        self.staff.wait(minutes=10)
        spare.post(**IDLE, AE=[0.5, 0.5, 0.5])
        self.pumps["spare"] = spare

    def schedule(self, author, name, command, **fields):
        plan = {"device_id": self.pumps[name].id, "name": f"{command} {name}", "command": command, **fields}
        return author.call("post", "/v1/automations", plan)["id"]

    def start_run(self, name, duration_sec):
        plan = self.schedule(self.owner, name, "start", kind="manual", duration_sec=duration_sec)
        self.owner.call("post", f"/v1/automations/{plan}/runs")
        self.field.run()
        self.pumps[name].post(**RUNNING)

    def leave_work_unfinished(self):
        pumps, field = self.pumps, self.field
        for name in ("serviced", "timed_run", "replaced_stop", "protected"):
            pumps[name].post(**IDLE)
        for name in ("waiting_stop", "stop_schedule"):
            pumps[name].post(**RUNNING)

        too_high = {"VRMS": [262, 259, 260]}
        pumps["tripped"].post(**RUNNING | too_high)
        field.run()
        pumps["tripped"].post(**IDLE | too_high)
        self.owner.call("post", f"{pumps['serviced'].path}/lockouts", {"note": "New bearings"})

        # A repeating start is on a locked-out pump, or a test that ran at its time would rightly see it sent.
        self.schedule(self.owner, "serviced", "start", kind="weekly", weekdays=[1, 4], time="22:00", duration_sec=21600)
        self.schedule(self.operator, "protected", "start", kind="date", date="2025-07-05", time="05:00")
        self.schedule(self.people["neighbour"], "stop_schedule", "stop", kind="cron", cron="0 18 * * *")

        self.start_run("timed_run", 6 * 3600)
        self.start_run("replaced_stop", 600)
        for name in ("waiting_stop", "replaced_stop"):
            pumps[name].go_offline()
        self.owner.call("post", f"{pumps['waiting_stop'].path}/commands", {"command": "stop"})
        field.run(minutes=11)
        self.owner.call("post", f"{pumps['replaced_stop'].path}/commands", {"command": "start"})
        field.run(seconds=30)

        assert pumps["tripped"].statuses() == [("stop", "acked")]
        assert pumps["timed_run"].statuses() == [("start", "acked")]
        assert pumps["waiting_stop"].statuses() == [("stop", "queued")]
        assert pumps["replaced_stop"].statuses() == [("start", "acked"), ("stop", "superseded"), ("start", "queued")]

    def paths_by_reader(self):
        shared = ["/v1/me", "/v1/devices", "/v1/sites", "/v1/notes", "/v1/inbox", "/v1/projects"]
        shared += ["/v1/alarms", "/v1/rule-groups", "/v1/automations"]
        paths = {name: list(shared) for name in self.people}
        paths["admin"] += ["/v1/sims", "/v1/tariffs", "/v1/ledger/keys"]
        paths["admin"] += [f"/v1/automations/{plan['id']}/runs" for plan in self.staff.rows("/v1/automations")]
        paths["manager"] += [f"/v1/projects/{self.project}/{part}" for part in ("members", "keys", "egress-policies")]
        for device in (*self.pumps.values(), self.station):
            parts = ("", "/latest", "/authorities", "/commands", "/lockouts", "/rule-events", "/ledger/verify")
            paths["admin"] += [device.path + part for part in parts]
        paths["owner"] += [
            f"{self.station.path}/series?variable=AT&{SUMMER_RANGE}",
            f"{self.pumps['burnt'].path}/audit",
        ]
        paths["viewer"] += [f"{self.pumps['tripped'].path}/series?variable=WELL_LEVEL&{SUMMER_RANGE}"]
        for name in ("tripped", "serviced", "burnt"):
            site = f"/v1/sites/{self.sites[name]}"
            parts = ("equipment", "contracts", "entries", f"season?{SUMMER_RANGE}")
            paths["owner"] += [f"{site}/{part}" for part in parts]
            parts = [f"series?variable={variable}" for variable in ("VRMS_R", "AE_DELTA")]
            parts += [f"windows?variable=AE_DELTA&period={period}" for period in ("1d", "1m")]
            for prefix in (site, self.pumps[name].path):
                paths["owner"] += [f"{prefix}/{part}&{SUMMER_RANGE}" for part in parts]
                paths["owner"] += [
                    f"{prefix}/costs?start=2025-02-01&end=2025-08-01",
                    f"{prefix}/reactive?month=2025-06",
                ]
        return paths

    def save(self, folder, archived):
        evidence = self.owner.api.get(f"{self.pumps['tripped'].path}/evidence/file?start=2025-06-29&end=2025-07-03")
        assert evidence.status_code == 200, evidence.content
        (folder / "evidence.jsonl").write_bytes(evidence.content)

        self.clock.shift(timedelta(days=40))  # nothing runs meanwhile, so the answers are those of a silent fleet
        answers = {
            reader: {path: self.people[reader].call("get", path) for path in paths}
            for reader, paths in self.paths_by_reader().items()
        }
        facts = {
            "pumps": {name: {"id": p.id, "address": p.address, "iccid": p.iccid} for name, p in self.pumps.items()},
            "station": {"id": self.station.id, "token": self.station_token},
            "project_key": self.key,
            "archived": archived,
        }
        (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
        lines = [json.dumps([reader, *answer]) for reader in answers for answer in answers[reader].items()]
        (folder / "answers.jsonl").write_text("\n".join(lines) + "\n")


def play(folder):
    setup_test_environment()
    with time_machine.travel(INSTALLED, tick=False) as traveller, Web() as web:
        call_command("migrate", verbosity=0)
        DatabaseScheduler(celery_app)  # writes the periodic tasks, as beat does when it starts
        # These two would rightly delete the year-old messages and archives while the test is reading them.
        assert PeriodicTask.objects.filter(name__in=["purge", "apps.ops.tasks.expire"]).update(enabled=False) == 2
        admin = User.objects.create_superuser("admin", password=PASSWORD)
        qapu = Qapu(admin, traveller, lambda execute: nullcontext())
        with closing(Field(qapu, settings.QAPU_DEVICE_PORT)) as field:
            farm = Farm(field, web)
            farm.install()
            farm.write_rules()
            farm.send_history(INSTALLED + timedelta(hours=1), 3)
            archived = farm.archive_the_winter()
            farm.send_history(SUMMER, 15)
            traveller.move_to(LAST_DAY, tick=False)
            farm.swap()
            farm.leave_work_unfinished()
            farm.save(folder, archived)
