"""Pumps that take real calls, each on its own loopback address, and the real sender polled step by step."""

import json
import socket
from contextlib import suppress

from django.utils import timezone

from apps.automation.tasks import run_due
from apps.commands.sender import Sender
from tests.support.driver import Device
from tests.support.packets import packet

NAMES = {
    100: "version",
    101: "ping",
    256: "start",
    257: "stop",
    262: "report",
    901: "download",
    950: "burn",
    999: "restart",
}
RUNS, OFF = 15, 14  # values of STATUS: all three phases are present, with and without the pump running


class Pump(Device):
    def __init__(self, field, device, address):
        super().__init__(field.qapu, device.id)
        self.field, self.address, self.server = field, address, None
        self.requests, self.answer, self.held = [], 200, []
        self.owner = self.qapu.add_person((self, "owner"))
        self.listen()

    def listen(self):
        self.server = socket.create_server((self.address, self.field.port))
        self.server.setblocking(False)

    def go_offline(self):
        for each in filter(None, [self.server, *self.held]):
            each.close()
        self.server = None

    def serve(self):
        """`answer` is a code; or None, to hang up without one; or "hold", to keep the caller waiting."""
        with suppress(BlockingIOError):
            if self.server:
                self.held.append(self.server.accept()[0])
        for call in list(self.held):
            with suppress(BlockingIOError):
                with suppress(ConnectionResetError):
                    if request := call.recv(512, socket.MSG_DONTWAIT):
                        self.requests.append(request)
                        if self.answer == "hold":
                            continue
                        if self.answer:
                            call.sendall(b'HTTP/1.1 200 OK\r\n\r\n{"Response":%d}' % self.answer)
                call.close()
                self.held.remove(call)

    @property
    def received(self):
        codes = [json.loads(request.partition(b"\r\n\r\n")[2])["Request"]["Event"] for request in self.requests]
        return [NAMES.get(code, code) for code in codes]

    def post(self, status=RUNS, time=None, **payload):
        """Send a packet, and leave it unprocessed."""
        self.qapu.accept(packet(self.id, time or timezone.now(), STATUS=status, **payload), address=self.address)

    def send_status(self, status=RUNS, time=None, **payload):
        self.post(status, time, **payload)
        self.qapu.work()

    def ask(self, command, by=None, key=None, **more):
        headers = {"Idempotency-Key": key} if key else {}
        return (by or self.owner).api.post(f"{self.path}/commands", {"command": command, **more}, headers=headers)

    def refusal(self, command, by=None):
        return self.ask(command, by).json().get("code")

    def commands(self):
        return self.qapu.rows(f"{self.path}/commands")[::-1]

    def statuses(self):
        return [(command["command"], command["status"]) for command in self.commands()]

    def row(self):
        return self.qapu.call("get", self.path)["pump"]

    def lockouts(self):
        return self.qapu.rows(f"{self.path}/lockouts")

    def schedule(self, command, by=None, **fields):
        return (by or self.owner).api.post(
            "/v1/automations", {"device_id": self.id, "name": "plan", "command": command, **fields}
        )


class Field:
    pump_class = Pump

    def __init__(self, qapu, port):
        self.qapu, self.port, self.pumps, self.sender = qapu, port, [], Sender()

    def add_pump(self, status=RUNS, **fields):
        pump = self.pump_class(self, self.qapu.add_device(**fields), f"127.3.0.{len(self.pumps) + 1}")
        self.pumps.append(pump)
        pump.post(status)
        self.work()
        return pump

    def run(self, minutes=0, seconds=0):
        """Let time pass, and then do all that is due."""
        self.qapu.wait(minutes, seconds)
        run_due()
        self.call_pumps()
        self.work()

    def work(self):
        self.qapu.work()

    def call_pumps(self):
        """Run only the sender, until it makes no more progress."""
        quiet = 0
        while quiet < 2:
            self.sender.next_reconcile = 0
            before = self._progress()
            self.sender.poll(0.002)
            for pump in self.pumps:
                pump.serve()
            quiet = quiet + 1 if self._progress() == before else 0

    def _progress(self):
        return [(call.socket.fileno(), call.deadline) for call in self.sender.calls.values()]

    def close(self):
        self.sender.close()
        for pump in self.pumps:
            pump.go_offline()
