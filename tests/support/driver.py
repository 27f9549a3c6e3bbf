"""Drives Qapu as its users do: packets in at the device endpoint, answers out of the API."""

import math
from datetime import datetime, timedelta
from io import StringIO

from django.core.management import call_command
from django.utils import timezone
from rest_framework.test import APIClient

from apps.accounts.models import User
from apps.core import outbox, redis_link
from apps.core.models import LoggedEvent
from apps.core.tasks import wake_outbox
from apps.irrigation import updating
from apps.irrigation.models import Outdated
from apps.ledger.tasks import catch_up
from apps.observer.tasks import sweep
from apps.pipeline import backlog
from apps.pipeline.tasks import close_windows
from tests.support import asgi, worker
from tests.support.packets import NOW, new_id, packet


class Qapu:
    def __init__(self, staff, clock, committing):
        self.clock, self.committing = clock, committing
        self.api = APIClient()
        self.api.force_authenticate(staff)

    def call(self, method, path, body=None):
        response = getattr(self.api, method)(path, body)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def rows(self, path, **query):
        page = self.call("get", path, query)
        rows = page["results"]
        while page["next"]:
            page = self.call("get", page["next"])
            rows += page["results"]
        return rows

    def command(self, *arguments):
        output = StringIO()
        with self.committing(execute=True):
            call_command(*arguments, stdout=output)
        return output.getvalue()

    def add_device(self, device_id=None, **fields):
        return Device(
            self, self.call("post", "/v1/devices", {"device_id": device_id or new_id(), **fields})["device_id"]
        )

    def post(self, body, path="/", address="127.0.0.1", token=None, content_type="application/json"):
        headers = {"Content-Type": content_type}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        return asgi.request("POST", path, body, headers, address)

    def accept(self, body, **options):
        response = self.post(body, **options)
        assert (response.status_code, response.content) == (200, b'{"Event":200}')

    def upload(self, bodies, **options):
        response = self.post(b"\n".join(bodies), "/v1/ingest/batch", content_type="application/x-ndjson", **options)
        assert response.status_code == 200, response.content
        return response.json()

    def settle(self):
        """Let the workers and the ticks finish everything but the irrigations, which few tests look at."""
        worker.drain()
        for _ in range(3):
            if backlog.pending(timezone.now()) == Outdated.objects.count():
                return
            for tick in (sweep, wake_outbox, close_windows, catch_up):
                tick()
                worker.drain()
        raise AssertionError("Work is still pending.")

    def update_irrigations(self):
        """Let their tick finish, and do all that follows from it."""
        self.work()
        self._tick_irrigations()
        assert not Outdated.objects.exists()
        self.work()

    def _tick_irrigations(self):
        with self.committing(execute=True):
            updating.advance(busy=backlog.unfinished().values("device_id"), seconds=math.inf)

    def work(self):
        """Also let everything happen that is due in the outbox, and whatever that leads to."""
        self.settle()
        while outbox.services_with_work():
            wake_outbox()
            worker.drain()

    def wait(self, minutes=0, seconds=0):
        self.clock.shift(timedelta(minutes=minutes, seconds=seconds))
        self.work()

    def add_person(self, *roles, **fields):
        """A user with a client of their own. A role is a pair such as (device, "owner")."""
        name = f"person-{new_id()}"
        user = User.objects.create_user(name, **{"email": f"{name}@example.com", **fields})
        for device, role in roles:
            user.authorities.create(device_id=device.id, role=role)
        person = Qapu(user, self.clock, self.committing)
        person.user = user
        return person

    def inbox(self):
        return self.rows("/v1/inbox")[::-1]

    def wipe_redis(self):
        redis_link.client().flushdb()

    def status(self):
        self._tick_irrigations()
        return self.call("get", "/v1/pipeline/status")

    def events(self, name):
        return [row.envelope for row in LoggedEvent.objects.filter(event=f"{name}.v1").order_by("id")]


class Device:
    def __init__(self, qapu, device_id):
        self.qapu, self.id, self.path = qapu, device_id, f"/v1/devices/{device_id}"

    def change(self, **fields):
        self.qapu.call("patch", self.path, fields)

    def send(self, time=NOW, **payload):
        self.qapu.accept(packet(self.id, time, **payload))
        self.qapu.settle()

    def report(self, time, **payload):
        """Send a packet at the moment that it is made."""
        self.qapu.clock.move_to(time, tick=False)
        self.send(time, **payload)

    def upload(self, readings):
        self.qapu.upload([packet(self.id, time, **payload) for time, payload in readings])
        self.qapu.settle()

    def watch(self, *rules, **options):
        """Add a rule group. A rule is a dict, or a tuple such as ("VRMS_R", ">", 250)."""
        names = ("variable", "operator", "threshold")
        listed = [rule if isinstance(rule, dict) else dict(zip(names, rule, strict=True)) for rule in rules]
        group = {"name": "alarm", "devices": [self.id], "rules": listed, **options}
        return self.qapu.call("post", "/v1/rule-groups", group)["id"]

    def state(self):
        return self.qapu.call("get", f"{self.path}/latest")

    def latest(self):
        return {name: point["value"] for name, point in self.state()["values"].items()}

    def series(self, variable, **query):
        return [point["value"] for point in self.qapu.rows(f"{self.path}/series", variable=variable, **query)]

    def windows(self, variable, period="1d", **query):
        rows = self.qapu.rows(f"{self.path}/windows", variable=variable, period=period, **query)
        return {row["start"]: row for row in rows}

    def used(self):
        """The bill: the sum of AE_DELTA, on which the series and the months must agree."""
        total = sum(self.series("AE_DELTA"))
        assert abs(total - sum(month["sum"] for month in self.windows("AE_DELTA", "1m").values())) < 1e-6
        return round(total, 6)

    def rule_events(self):
        return self.qapu.rows(f"{self.path}/rule-events")

    def alarms(self):
        """Each rule event's type, with its time in minutes after NOW."""
        return [(e["type"], (datetime.fromisoformat(e["time"]) - NOW).total_seconds() / 60) for e in self.rule_events()]

    def actions(self):
        """The rule events whose actions are due, by name."""
        names = ["rule.triggered.v1", "rule.reset.v1"]
        rows = LoggedEvent.objects.filter(event__in=names, device_id=self.id, envelope__data__act=True)
        return [row.event.split(".")[1] for row in rows.order_by("id")]
