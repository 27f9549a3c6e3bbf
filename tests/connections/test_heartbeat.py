import json
import shutil
import subprocess
import sys

import icmplib
import pytest

from apps.devices.models import Sim
from apps.heartbeat import pinging
from apps.heartbeat.models import Heartbeat
from apps.heartbeat.tasks import ping
from apps.ops.tasks import expire
from qapu_project.home import ROOT
from tests.support.namespaces import ip_program
from tests.support.packets import packet


class Network:
    """Stands in for the SIMs. Each has the round trip that the test gives it, or None."""

    def __init__(self, qapu):
        self.qapu, self.trips, self.asked = qapu, {}, []

    def add(self, **fields):
        number, device = len(self.trips) + 1, self.qapu.add_device(notify_offline=True)
        device.address, device.iccid = f"127.4.0.{number}", f"8990010000000000{number:02}"
        self.qapu.call("post", "/v1/sims", {"iccid": device.iccid, "static_ip": device.address, **fields})
        self.qapu.accept(packet(device.id, iot={"ICCID": device.iccid}), address=device.address)
        device.owner, self.trips[device.address] = self.qapu.add_person((device, "owner")), 0.3
        self.qapu.work()
        return device

    def ping_all(self, addresses, timeout, spread):
        self.asked, self.timeout = addresses, timeout
        return {address: self.trips[address] for address in addresses if self.trips[address]}

    def rounds(self, device, *trips):
        states = []
        for trip in trips:
            self.trips[device.address] = trip
            self.qapu.wait(minutes=1)
            ping()
            states.append(device.owner.call("get", f"{device.path}/connectivity")["state"])
        self.qapu.work()
        return states


@pytest.fixture
def network(qapu, monkeypatch):
    made = Network(qapu)
    monkeypatch.setattr(pinging, "ping_all", made.ping_all)
    return made


def test_a_title_counts_a_device_once_however_often_it_goes_offline(network):
    first, second = network.add(), network.add()
    second.owner.user.authorities.update(user=first.owner.user)
    second.owner = first.owner
    network.rounds(first, 0.2)
    for _ in range(2):
        network.rounds(first, None, None, None)
        network.rounds(first, 0.2)
    titles = sorted((message["title"], len(message["notices"])) for message in first.owner.inbox())
    assert titles == [(f"Offline: {first.id}", 2), (f"Online: {first.id}", 2)]
    network.rounds(second, None, None, None)
    network.rounds(second, 0.2)
    assert {message["title"] for message in first.owner.inbox()} == {"2 devices are offline", "2 devices are back"}


def test_a_sim_is_degraded_above_1500_ms_and_offline_after_three_failures_in_a_row(network):
    device = network.add()
    states = network.rounds(device, 1.5, 1.501, None, None, 0.2, None, None, None, None, 0.2)
    assert states == ["online", *["degraded"] * 3, *["online"] * 3, "offline", "offline", "online"]
    assert [message["kind"] for message in device.owner.inbox()] == ["offline", "online"]
    (day,) = network.qapu.rows(f"/v1/sims/{device.iccid}/availability")
    assert day["pings"] == 10
    assert day["availability_pct"] == 40
    assert [row["rtt_ms"] for row in network.qapu.rows(f"/v1/sims/{device.iccid}/heartbeats")][:3] == [1500, 1501, None]


def test_the_limits_are_settings_and_an_owner_is_notified_only_if_they_ask(network, settings):
    settings.QAPU_DEGRADED_RTT_MS, settings.QAPU_OFFLINE_CONSECUTIVE_FAIL_COUNT = 100, 1
    device = network.add()
    device.change(notify_offline=False)
    assert network.rounds(device, 0.2, None) == ["degraded", "offline"]
    assert device.owner.inbox() == []
    assert len(network.qapu.events("device.connectivity.changed")) == 2


def test_only_active_sims_with_an_address_are_pinged_and_a_doubled_tick_pings_once(network):
    device, other = network.add(), network.add()
    Sim.objects.create(iccid="899001000000000099")
    network.rounds(device, 0.2)
    network.qapu.call("patch", f"/v1/sims/{other.iccid}", {"status": "suspended"})
    assert network.rounds(other, 0.2) == ["unknown"]
    assert network.asked == [device.address]
    ping()
    assert len(network.qapu.rows(f"/v1/sims/{device.iccid}/heartbeats")) == 2


def test_when_every_ping_fails_the_operator_gets_one_alert_and_customers_none(network):
    device, other = network.add(), network.add()
    network.rounds(device, 0.2)
    network.trips[other.address] = None
    assert network.rounds(device, *[None] * 5, 0.2) == ["online"] * 6
    assert len(network.qapu.events("heartbeat.blackout")) == 1
    assert device.owner.inbox() == []
    assert other.owner.inbox() == []


def test_without_the_right_to_ping_the_operator_is_notified_why_and_nothing_is_offline(qapu, monkeypatch):
    def forbidden(privileged):
        raise icmplib.SocketPermissionError(privileged)

    monkeypatch.setattr(icmplib, "ICMPv4Socket", forbidden)
    network = Network(qapu)
    assert network.rounds(network.add(), *[None] * 4) == ["unknown"] * 4
    (alert,) = qapu.events("heartbeat.unable")
    assert "ping_group_range" in alert["error"]["message"]


ROUND = """
import json
from django.conf import settings
settings.configure(USE_I18N=False)
from apps.heartbeat.pinging import ping_all
addresses = [f"{'10.9' if n % 10 == 0 else '127.9'}.{n // 250}.{n % 250 + 1}" for n in range(2000)]
print(json.dumps([sorted(ping_all(addresses, timeout=1, spread=1)), sorted(a for a in addresses if a[:3] == "127")]))
"""


@pytest.mark.parametrize("socket_kind", ["raw", "unprivileged"])
def test_real_pings_separate_the_answering_from_the_silent(socket_kind):
    """In a network namespace that has only loopback. What is routed there and is not its own, it drops."""
    ip = ip_program()
    allow = "echo 0 0 > /proc/sys/net/ipv4/ping_group_range;" if socket_kind == "unprivileged" else ""
    script = f'{ip} link set lo up && {ip} route add 10.9.0.0/16 dev lo && {{ {allow} exec "$0" -c "$1"; }}'
    command = [shutil.which("unshare"), "--map-root-user", "--net", "sh", "-c", script, sys.executable, ROUND]
    answered, expected = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)
    assert answered == expected
    assert len(answered) == 1800


def test_a_ping_is_awaited_for_five_seconds_and_kept_for_a_week(qapu, network):
    network.rounds(network.add(), 0.3)
    kept = []
    for days in (7, 1):
        qapu.clock.shift(days * 86400)
        expire()
        kept.append(Heartbeat.objects.count())
    assert network.timeout == 5
    assert kept == [1, 0]
