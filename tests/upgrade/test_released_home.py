"""Today's Qapu, with all its processes, starts on a home that a release left. `story.py` says what is in that home."""

import json
import re
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from django.conf import settings

from qapu_project.home import ROOT
from qapu_project.launcher import stack
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.listeners import free_address
from tests.support.live import LIVE_SETTINGS, Live, ago, environment, request, wait_for
from tests.support.packets import packet
from tests.upgrade.answers import differences

STOP, REPORT = 257, 262


@contextmanager
def fake_pump(address, port):
    """It acknowledges every command, and gives the list of their codes."""
    codes = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            codes.append(json.loads(body)["Request"]["Event"])
            self.wfile.write(b'HTTP/1.1 200 OK\r\n\r\n{"Response":200}')

    with ThreadingHTTPServer((address, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield codes
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def upgraded(release):
    """The answers are read here, before any test sends a packet or restores an archive."""
    port = int(free_address().rpartition(":")[2])
    options = environment(
        DJANGO_SETTINGS_MODULE=LIVE_SETTINGS, QAPU_DEVICE_NETWORKS="127.8.0.0/24", QAPU_DEVICE_PORT=str(port)
    )
    with scratch_home() as home, ExitStack() as opened:
        release.make_home(home, settings.PROGRAMS_HOME)
        codes = {name: opened.enter_context(fake_pump(pump["address"], port)) for name, pump in release.pumps.items()}
        running = opened.enter_context(stack.running(home, options, programs_home=settings.PROGRAMS_HOME))
        people = {name: Live(running.web.url, home, name) for name in {reader for reader, _, _ in release.answers}}
        answers = [people[reader].ask(path)[1] for reader, path, _ in release.answers]
        yield SimpleNamespace(stack=running, staff=people["admin"], people=people, codes=codes, answers=answers)


def run_command(upgraded, *arguments, **variables):
    command = [*stack.QAPU, *arguments]
    done = subprocess.run(command, env=upgraded.stack.environment | variables, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_everyone_reads_what_they_read_before(release, upgraded):
    found = []
    for (reader, path, old), new in zip(release.answers, upgraded.answers, strict=True):
        found += [f"{reader}: {line}" for line in differences(path, old, new)]
    assert not found, "\n".join(found)


def test_the_archive_restores_and_the_ledger_and_the_evidence_verify(release, upgraded):
    wait_for(lambda: "recut" not in upgraded.staff.api("/v1/pipeline/status"))
    for path in release.archived:
        assert upgraded.staff.api(path)["results"] == []
    run_command(upgraded, "restore", "parquet")
    for path, old in release.archived.items():
        assert differences(path, old, upgraded.staff.api(path)) == []
    assert run_command(upgraded, "verify_ledger").startswith("Valid.")
    verdict = run_command(upgraded, "verify_evidence", release.evidence)
    assert verdict.startswith("VALID.")
    assert "Its page counted readings and not time" in verdict


def test_compacting_the_released_history_changes_no_answer(release, upgraded):
    """It also has the rows that the release's own archives have just restored."""
    history = ("/series", "/windows", "/costs", "/reactive", "/ledger/verify")
    asked = [(reader, path) for reader, path, _ in release.answers if any(part in path for part in history)]

    def answers():
        wait_for(lambda: upgraded.staff.api("/v1/pipeline/status")["pending"] == 0)
        return [
            upgraded.people[reader].ask(path) for reader, path in [*asked, *(("admin", p) for p in release.archived)]
        ]

    before = answers()
    printed = run_command(upgraded, "compact", QAPU_COMPACT_AFTER_DAYS="1")
    assert re.search(r"Compacted raw_data/[-0-9]+: [1-9][0-9]* rows?.\n", printed)
    assert answers() == before
    assert run_command(upgraded, "compact", QAPU_COMPACT_AFTER_DAYS="1") == "There is nothing to compact.\n"
    assert run_command(upgraded, "verify_ledger").startswith("Valid.")


def test_a_devices_token_and_a_projects_key_still_work(release, upgraded):
    station, staff = release.station, upgraded.staff
    staff.send(packet(station["id"], ago(0), AT=21.5), headers={"Authorization": f"Bearer {station['token']}"})
    wait_for(lambda: staff.api(f"/v1/devices/{station['id']}/latest")["values"]["AT"]["value"] == 21.5)
    assert staff.api(f"/v1/devices/{station['id']}/ledger/verify")["valid"]

    path = f"/v1/devices/{release.pumps['tripped']['id']}"
    assert request(staff.url + path, headers={"Authorization": f"Bearer {release.project_key}"})[0] == 200


@pytest.mark.parametrize("name", ["tripped", "serviced", "spare"])
def test_an_old_lock_out_still_refuses_a_start(release, upgraded, name):
    path = f"/v1/devices/{release.pumps[name]['id']}/commands"
    status, reply = upgraded.people["owner"].ask(path, {"command": "start"})
    assert status == 409
    assert reply["code"] == "LOCKED_OUT"


@pytest.mark.parametrize("name", ["waiting_stop", "timed_run", "replaced_stop", "stop_schedule"])
def test_a_stop_that_was_due_arrives(upgraded, name):
    wait_for(lambda: STOP in upgraded.codes[name])


def test_an_old_rule_stops_its_pump_on_a_new_packet(release, upgraded):
    pump, codes, staff = release.pumps["protected"], upgraded.codes["protected"], upgraded.staff
    assert STOP not in codes
    over_current = {"STATUS": 15, "VRMS": [230, 230, 230], "IRMS": [150, 150, 150]}
    staff.send(packet(pump["id"], ago(0), iot={"ICCID": pump["iccid"]}, **over_current), source=pump["address"])
    wait_for(lambda: STOP in codes)
    (lockout,) = staff.api(f"/v1/devices/{pump['id']}/lockouts")["results"]
    assert lockout["kind"] == "alarm"


def test_no_pump_is_started(upgraded):
    """A start was waiting, and two start schedules fell due while Qapu was away."""
    staff, codes = upgraded.staff, upgraded.codes

    def every_schedule_has_a_run():
        plans = staff.api("/v1/automations")["results"]
        return all(staff.api(f"/v1/automations/{plan['id']}/runs")["results"] for plan in plans)

    def a_start_is_waiting():
        devices = staff.api("/v1/devices")["results"]
        lists = [staff.api(f"/v1/devices/{device['device_id']}/commands")["results"] for device in devices]
        return any(row["command"] == "start" and row["status"] in ("queued", "sent") for rows in lists for row in rows)

    wait_for(every_schedule_has_a_run)
    wait_for(lambda: not a_start_is_waiting())
    assert [(name, code) for name in codes for code in codes[name] if code not in (STOP, REPORT)] == []
    assert codes["burnt"] == []  # it was swapped for the spare
