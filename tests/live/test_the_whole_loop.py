"""From a simulated pump's fault to its stop and its owner's mail, with every process of `qapu up` and a mail server."""

import itertools
from zoneinfo import ZoneInfo

import pytest

from apps.ops.simulator import physics
from apps.ops.simulator.player import Player
from qapu_project.launcher import stack
from tests.support.live import at_the_gate, held, kill, playing, wait_for
from tests.support.packets import new_id

STEPS = [{"channel": "inbox"}, {"channel": "email"}, {"channel": "command", "command": "stop"}]
numbers = itertools.count(1)


class Scene:
    def __init__(self, live):
        number, self.live, self.id = next(numbers), live, new_id()
        self.path, self.address = f"/v1/devices/{self.id}", f"owner{number}@example.com"
        live.api("/v1/devices", {"device_id": self.id, "rest_sec": 0})
        live.api("/v1/rule-templates/over_voltage", {"devices": [self.id], "actions": STEPS})
        self.owner = live.add_owner(self.address, self.id)
        qapu, port = ("127.0.0.1", live.stack.web.port), int(live.stack.environment["QAPU_DEVICE_PORT"])
        self.player = Player(
            physics.Pump(self.id, number), f"127.6.0.{number}", "", ZoneInfo("Europe/Istanbul"), qapu, port, 600, str
        )

    def mails(self):
        return [mail for mail in self.live.mailbox.mails if mail["To"] == self.address]

    def inbox(self):
        return [(message["kind"], len(message["notices"])) for message in self.owner.api("/v1/inbox")["results"]][::-1]


# The process that is killed, and the row that it is about to write
KILLS = {
    "nothing": None,
    "the rule stage": ("pipeline", "rule_events", "true"),
    "the inbox step": ("decisions", "messages", "NEW.channel = 'inbox'"),
    "the e-mail step": ("decisions", "outbox", "NEW.service = 'email'"),
    "the lock-out": ("pipeline", "lockouts", "true"),
    "the sender": ("sender", "event_log", "NEW.event = 'device.command.sent.v1'"),
    "the sender, after the answer": ("sender", "event_log", "NEW.event = 'device.command.acked.v1'"),
    "the mail's sending": "mail",
}


@pytest.mark.parametrize(
    "killed", [pytest.param(name, marks=pytest.mark.slow) if KILLS[name] else name for name in KILLS]
)
def test_over_voltage_stops_the_pump_and_notifies_its_owner_once_with_a_kill_at(live, killed):
    scene, victim = Scene(live), KILLS[killed]
    with playing(scene.player) as set_fault:
        wait_for(lambda: live.series(scene.id, "STATUS"))
        if isinstance(victim, tuple):
            with held(live, *victim[1:]):
                set_fault("over_voltage", is_present=True)
                wait_for(lambda: at_the_gate(live))
                kill(live, victim[0])
            live.sql("UPDATE pipeline_batches SET due_time = now()")  # spares the test the sweep's patience
        else:
            kills = [lambda: kill(live, "deliveries")] if victim else []
            live.mailbox.on_mail = lambda: kills and scene.mails() and kills.pop()()
            set_fault("over_voltage", is_present=True)

        wait_for(lambda: live.series(scene.id, "STATUS")[-1] == 14 and scene.mails())
        wait_for(lambda: live.api(f"{scene.path}/commands")["results"][0]["status"] in ("acked", "superseded"))
        assert scene.owner.ask(f"{scene.path}/commands", {"command": "start"})[1]["code"] == "LOCKED_OUT"
        set_fault("over_voltage", is_present=False)
        wait_for(lambda: scene.mails()[-1]["Subject"].startswith("Ended"))
        assert scene.inbox() == [("alarm", 1), ("reset", 1)]
        # A stop whose answer was lost is sent again, unless the pump's packet has settled it first.
        (stop,) = live.api(f"{scene.path}/commands")["results"]
        is_sent_again = killed == "the sender, after the answer" and stop["status"] == "acked"
        assert scene.player.received == [257] * (2 if is_sent_again else 1)
        assert len({mail["Message-ID"] for mail in scene.mails()}) == 2
        assert len(scene.mails()) == (3 if victim == "mail" else 2)

        assert scene.owner.api(f"{scene.path}/lockouts")["results"] == []  # the supply is good, and it needs no rest
        scene.owner.api(f"{scene.path}/commands", {"command": "start"})
        wait_for(lambda: live.series(scene.id, "STATUS")[-1] == 15)


def test_a_stop_goes_out_while_redis_and_the_pipeline_are_down(live):
    scene = Scene(live)
    with playing(scene.player):
        wait_for(lambda: live.series(scene.id, "STATUS"))
        for name in ("pipeline", "redis"):
            live.stack.supervisor.stop(name)
        try:
            scene.owner.api(f"{scene.path}/commands", {"command": "stop"})
            wait_for(lambda: scene.player.received == [257])
        finally:
            for name in ("redis", "pipeline"):
                live.stack.supervisor.start(name)


def test_simulated_devices_never_join_real_ones(live):
    Scene(live)
    with pytest.raises(SystemExit):
        stack.run_python(live.stack.environment, "qapu_project.launcher", "simulate", "--seconds", "1")
    assert live.sql("SELECT count(*) FROM devices WHERE is_simulated") == [(0,)]
