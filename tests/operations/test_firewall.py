"""A modem takes calls only from the addresses that are built into its firmware."""

import socket

import pytest

from apps.commands import sender
from apps.ops.management.commands import doctor
from apps.ops.simulator import firewall
from qapu_project import environment
from qapu_project.launcher.listeners import check_command_source
from qapu_project.launcher.messages import LaunchError

SETTING = "QAPU_COMMAND_SOURCE_ADDRESS"


def test_doctor_names_the_firewall_and_the_source_address_gets_a_stop_through(field, pump, settings, monkeypatch):
    firewall.guard(pump.server)
    assert doctor.check_calls() is None
    with monkeypatch.context() as impatient:
        impatient.setattr(sender, "CONNECT_SECONDS", 0)
        pump.ask("stop")
        field.run()
    assert pump.received == []
    assert SETTING in doctor.check_calls()
    settings.QAPU_COMMAND_SOURCE_ADDRESS = firewall.ALLOWED[2]
    field.run(minutes=1)
    assert pump.received == ["stop"]
    assert doctor.check_calls() is None


def test_after_a_call_got_through_doctor_wants_three_devices_that_report_and_take_none(field, pump):
    pump.ask("ping")
    field.run()
    suspicions = []
    for _ in range(3):
        field.run(seconds=1)
        dark = field.add_pump()
        dark.go_offline()
        dark.ask("stop")
        field.run()
        suspicions.append(bool(doctor.check_calls()))
    field.run(minutes=70)  # Now they are silent too, which is another problem.
    assert suspicions == [False, False, True]
    assert doctor.check_calls() is None


@pytest.mark.parametrize("text", ["localhost", "127.0.0.1:80", "0.0.0.0"])
def test_a_source_that_is_not_one_address_is_named_at_the_start(monkeypatch, text):
    monkeypatch.setenv(SETTING, text)
    with pytest.raises(environment.ImproperlyConfigured, match=SETTING):
        environment.read(SETTING, "", environment.own_address)


def test_a_source_that_this_machine_lacks_is_named_at_the_start(monkeypatch):
    def bind(self, address):
        raise OSError(99, "Cannot assign requested address")

    check_command_source({SETTING: "127.0.0.2"})
    monkeypatch.setattr(socket.socket, "bind", bind)
    with pytest.raises(LaunchError, match=f"{SETTING}=127.0.0.2 .* not an address of this machine"):
        check_command_source({SETTING: "127.0.0.2"})
