"""The steps that these tests share. The clock moves before each, as no two things at a well happen in one instant."""

from datetime import timedelta

from django.utils import timezone

from apps.automation.tasks import run_due
from apps.core import outbox
from apps.core.tasks import wake_outbox
from tests.support import worker
from tests.support.field import OFF, RUNS, Field, Pump
from tests.support.packets import packet

# Values of STATUS, besides RUNS and OFF
NO_POWER, NO_PHASE_T, THERMAL, MOTOR_PROTECTION = 0, 6, 32, 64
HOUR = 3600
STOP_STEP = {"channel": "command", "command": "stop"}
OVER_CURRENT = ("IRMS_R", ">", 100)
OVER_VOLTAGE = ("VRMS_R", ">", 253)
UNDER_VOLTAGE = ("VRMS_R", "<", 207)


def rule(variable, operator, threshold, **options):
    return {"variable": variable, "operator": operator, "threshold": threshold, **options}


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


def messages(person):
    """Their whole inbox, as one text."""
    return "\n".join(message["body"] for message in person.inbox())


class Well(Pump):
    def shows(self, status=RUNS, *, after=5, age=0, **payload):
        """`after` seconds later a packet arrives, stamped `age` seconds earlier, and Qapu does all that is due."""
        self.qapu.clock.shift(after)
        self.post(status, ago(age), **payload)
        self.field.run()

    def post_upload(self, *readings):
        """Each reading is a packet's age in seconds and its payload."""
        self.qapu.upload([packet(self.id, ago(age), **payload) for age, payload in readings], address=self.address)

    def uploads(self, *readings, after=1200):
        self.qapu.clock.shift(after)
        self.post_upload(*readings)
        self.field.run()

    def order(self, command, by=None, **fields):
        """A second later someone asks for a command, and Qapu tries to deliver it."""
        self.qapu.clock.shift(1)
        response = self.ask(command, by, **fields)
        assert response.status_code == 201, response.content
        self.field.run()

    def start(self, by=None, **fields):
        """A start that the pump follows."""
        self.order("start", by, **fields)
        self.shows(RUNS, after=2)

    def plan(self, command, cron, by=None, **fields):
        response = self.schedule(command, by, kind="cron", cron=cron, **fields)
        assert response.status_code == 201, response.content

    def protect(self, *rules, by=None, **options):
        """Add a rule group with a stop step. It watches this pump, unless the options name others."""
        listed = [each if isinstance(each, dict) else rule(*each) for each in rules]
        group = {"name": "Guard", "devices": [self.id], "rules": listed, "actions": [STOP_STEP], **options}
        return (by or self.owner).call("post", "/v1/rule-groups", group)["id"]

    def protect_from(self, template, **options):
        group = {"devices": [self.id], "actions": [STOP_STEP], **options}
        return self.owner.call("post", f"/v1/rule-templates/{template}", group)["id"]

    def clear_lockouts(self):
        for lockout in self.lockouts():
            self.owner.call("post", f"{self.path}/lockouts/{lockout['id']}/clear")

    def add_operator(self, **fields):
        return self.qapu.add_person((self, "operator"), **fields)

    def put_at_a_site(self):
        site = self.owner.call("post", "/v1/sites", {"name": "Well"})["id"]
        self.owner.call("patch", self.path, {"site": site})
        return site

    def swap_for(self, spare):
        self.put_at_a_site()
        self.qapu.call("post", f"{self.path}/replace", {"new_device_id": spare.id})
        spare.owner = self.owner

    def transfer(self, **fields):
        self.owner = self.qapu.add_person(**fields)
        self.qapu.call("post", f"{self.path}/transfer", {"user": self.owner.user.pk})

    @property
    def switched(self):
        """The starts and stops that have reached the device."""
        return [name for name in self.received if name in ("start", "stop")]


class Valley(Field):
    pump_class = Well

    def run(self, minutes=0, seconds=0):
        self.qapu.clock.shift(timedelta(minutes=minutes, seconds=seconds))
        self.work()
        run_due()
        self.call_pumps()
        self.work()

    def work(self):
        """Quicker than `Qapu.work`, as it neither closes windows nor sweeps."""
        worker.drain()
        while outbox.services_with_work():
            wake_outbox()
            worker.drain()

    def add_spare(self):
        """A device that is nobody's, and has reported from a bench."""
        spare = self.add_pump(OFF)
        spare.owner.user.authorities.all().delete()
        return spare
