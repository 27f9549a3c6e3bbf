"""The real Qapu with one motor. Only the sockets and the broker are left out: their work is called for directly."""

import json
from contextlib import suppress
from uuid import uuid4

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Project, User
from apps.api import summaries
from apps.automation import running
from apps.automation.models import Automation, AutomationRun
from apps.commands import delivery, lockouts, overview, pumps, queueing
from apps.commands.models import Command, CommandType, Lockout, Pump, Reason, Source
from apps.commands.safety import Refused
from apps.core import locks, outbox, sql
from apps.core.envelope import Envelope
from apps.core.models import LoggedEvent, OutboxMessage
from apps.devices import ownership
from apps.devices.addresses import safe_addresses
from apps.devices.models import Authority, Device, Sim, Site
from apps.handovers import devices, people, swaps
from apps.ingest import intake
from apps.ingest.admission import Sender
from apps.ingest.receipt import Receipt
from apps.notifications.models import Notice
from apps.pipeline import chain, lanes
from apps.pipeline.models import Batch
from apps.pipeline.packet_batch import PacketBatch
from tests.machine.oracle import AMPS_LIMIT, REST, VOLTS_LIMIT
from tests.support.field import NAMES, OFF
from tests.support.packets import packet

SPARES = 3
NEXT_TIMES = """
    SELECT least(min(due_time), (SELECT min(next_time) FROM automations)), min(call_time) FROM pumps
"""


class Farm:
    """What all examples start from: a device with its people, and spares that have reported from a bench."""

    def __init__(self, qapu):
        self.addresses, self.sims = {}, {}
        for number in range(1, SPARES + 2):
            device = qapu.add_device(rest_sec=REST.seconds)
            self.addresses[device.id], self.sims[device.id] = f"127.3.0.{number}", f"89900100000000090{number}"
            Sim.objects.create(iccid=self.sims[device.id], static_ip=self.addresses[device.id])
            body = packet(device.id, iot={"ICCID": self.sims[device.id]}, STATUS=OFF, VRMS=[230] * 3)
            qapu.accept(body, address=self.addresses[device.id])
        qapu.work()
        self.people = {name: qapu.add_person() for name in ("owner", "operator", "member")}
        self.people["staff"] = qapu.add_person(is_staff=True, is_superuser=True)
        self.qapu, project = qapu, Project.objects.create(name="Cooperative")
        project.members.create(user=self.people["member"].user, role="admin")
        device, owner = Device.objects.get(pk=next(iter(self.addresses))), self.people["owner"].user
        device.project = project
        device.save()
        ownership.install(device, owner, Site.objects.create(owner=owner, name="Well"))
        ownership.grant(device, self.people["operator"].user, "operator")
        self.project_id = project.pk


class Product:
    def __init__(self, farm):
        self.farm, self.people = farm, dict(farm.people)
        self.device_id, *self.spares = farm.addresses
        self.commands = CommandType.objects.in_bulk()

    @property
    def device(self):
        return Device.objects.get(pk=self.device_id)

    def user(self, name):
        return User.objects.get(pk=self.people[name].user.pk)

    # Requests

    def protect(self, author, *, cooldown_sec, is_project_wide, resumes):
        watched = {"project": self.farm.project_id} if is_project_wide else {"devices": [self.device_id]}
        for family, operator, limit in (("IRMS", ">", AMPS_LIMIT), ("VRMS", "<", VOLTS_LIMIT)):
            rules = [{"variable": f"{family}_{phase}", "operator": operator, "threshold": limit} for phase in "RST"]
            group = {"name": family, "match_type": "any", "rules": rules, "cooldown_sec": cooldown_sec, **watched}
            steps = [{"channel": "command", "command": "stop"}]
            self.people[author].call("post", "/v1/rule-groups", {**group, "actions": steps})
        Device.objects.filter(pk=self.device_id).update(resume_after_power_cut=resumes)

    def request(self, name, by, duration_sec=None):
        """The command's id, or None if it is refused."""
        with suppress(Refused):
            return queueing.request(
                self.device, self.commands[name], self.user(by), Source.API, duration_sec=duration_sec
            ).pk
        return None

    def change_end(self, end, by):
        with suppress(Refused):
            queueing.change_end(self.device, end, self.user(by), Source.API)
            return True
        return False

    def schedule(self, name, by, time, duration_sec):
        """The schedule's id, or None if it contradicts another."""
        local = time.astimezone(self.device.zone)
        fields = {"kind": "cron", "cron": f"{local.minute} {local.hour} * * *", "duration_sec": duration_sec}
        body = {"device_id": self.device_id, "name": "plan", "command": name, **fields}
        response = self.people[by].api.post("/v1/automations", body)
        assert response.status_code in (201, 400, 409), response.content
        return response.json().get("id")

    def lock_out(self):
        lockouts.add_for_maintenance(self.device_id, "", self.user("staff"))

    def clear_lockouts(self):
        for lockout in lockouts.open_for_device(self.device_id):
            lockouts.clear(lockout, self.user("staff"))

    # Handovers

    def swap(self):
        device, owner = self.device, self.user("owner")
        if not device.placements.filter(end_time=None).exists():
            devices.move(device, Site.objects.create(owner=owner, name="Well"))
        self.device_id = self.spares.pop(0)
        swaps.swap(device, self.device)

    def transfer(self):
        self.people["owner"] = self.farm.qapu.add_person()
        devices.give(self.device, self.user("owner"))

    def move(self):
        devices.move(self.device, Site.objects.create(owner=self.user("owner"), name="Other well"))

    def revoke(self, name):
        people.revoke(Authority.objects.get(device=self.device_id, user=self.user(name)))

    def demote(self, name):
        people.change_role(Project.objects.get().members.get(user=self.user(name)), "viewer")

    def deactivate(self, name):
        User.objects.filter(pk=self.user(name).pk).update(is_active=False)
        people.after_change(self.user(name))

    def delete(self, name):
        people.delete_account(self.user(name))

    # Packets and workers

    def receive(self, readings):
        sender, iot = Sender(self.farm.addresses[self.device_id]), {"ICCID": self.farm.sims[self.device_id]}
        bodies = [packet(self.device_id, each.stamp, iot=iot, **each.payload) for each in readings]
        receipts = intake.accept([Receipt(body, sender) for body in bodies])
        assert not [receipt.error for receipt in receipts if receipt.error]

    def run_stages(self, device_id):
        batch_id = uuid4()
        assert lanes.fill(batch_id, locks.slot_of(device_id) % settings.QAPU_LANES)
        batch = PacketBatch.of(batch_id)
        for stage in chain.STAGES:
            if stage.name != "window":  # it is slow, and no rule here reads a window
                stage.run(batch)
        Batch.objects.filter(pk=batch_id).update(state=Batch.State.COMPLETED, lane=None)

    def next_times(self):
        """When something falls due, and when a device is to be called."""
        return sql.fetch(NEXT_TIMES)[0]

    def tick(self):
        """Returns the id of the command that each schedule asked for."""
        now, asked = timezone.now(), {}
        if Automation.objects.filter(next_time__lte=now).exists():
            running.run_due(now)
            asked = dict(AutomationRun.objects.filter(due_time=now).values_list("automation", "command"))
        pumps.reconcile_due(now)
        return asked

    def call(self, *, is_reachable):
        """As the sender does. Returns the device, the command's name and its id, if one was written."""
        now = timezone.now()
        for device_id, due_time, _ in delivery.due_calls(now, [], 1, first_tries_only=False):
            addresses = safe_addresses([device_id], now)
            if not (is_reachable and addresses):
                delivery.record_failures({device_id: (due_time, Reason.UNREACHABLE)}, now)
            elif request := delivery.begin_calls(addresses, now)[device_id]:
                code = json.loads(request.partition(b"\r\n\r\n")[2])["Request"]["Event"]
                return device_id, NAMES[code], Command.objects.get(device=device_id, status="sent").pk
        return None

    def answer(self, device_id, code):
        delivery.record_answers({device_id: code}, timezone.now())

    # What people see

    def row(self):
        return summaries.of_pump(overview.describe_pumps([self.device_id], timezone.now())[self.device_id], None)

    def notices(self, name, kind, since):
        """The texts in a person's inbox."""
        self.write_messages()
        inbox = Notice.objects.filter(message__user=self.people[name].user, message__channel="inbox")
        return list(inbox.filter(message__kind=kind, create_time__gte=since).values_list("body", flat=True))

    def write_messages(self):
        for job in OutboxMessage.objects.filter(service="report").order_by("id"):
            outbox.call(job.handler, msgspec.convert(job.envelope, Envelope))
            job.delete()

    def reconcile_again(self):
        """What is stored before and after. It is rolled back, so that it cannot make up for a missed due time."""
        before = self._stored()
        with transaction.atomic():
            pumps.reconcile([self.device_id])
            after = self._stored()
            transaction.set_rollback(True)
        return before, after

    def _stored(self):
        return (
            Pump.objects.values("state", "call_time").get(station__device=self.device_id),
            list(Command.objects.order_by("id").values_list("id", "status")),
            list(Lockout.objects.order_by("id").values_list("id", "clear_time")),
            LoggedEvent.objects.count(),
        )
