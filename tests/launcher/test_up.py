import json
import re
import signal
import socket
import subprocess
import sys
import tarfile
from contextlib import suppress

import psutil
import pytest

from qapu_project.home import ROOT, Home
from qapu_project.launcher.folders import remove_home
from tests.support import browser
from tests.support.live import Live, environment, request, wait_for

QAPU = [sys.executable, "-m", "qapu_project.launcher"]


class Terminal:
    def __init__(self, folder):
        # The path is long, has a space, and lies in a folder that no other user can enter.
        self.home = Home(folder / ("my home " * 8).strip())
        self.log = folder / "output"
        self.environment = environment(QAPU_HOME=str(self.home.path))
        self.url = f"http://{self.environment['QAPU_BIND']}"
        self.started = []

    def run(self, *arguments, **more):
        return subprocess.run(
            [*QAPU, *arguments], env=self.environment | more, cwd=ROOT, capture_output=True, text=True, timeout=300
        )

    def up(self, *options):
        with self.log.open("w") as log:
            process = subprocess.Popen([*QAPU, "up", *options], env=self.environment, cwd=ROOT, stdout=log, stderr=log)
        self.started.append(psutil.Process(process.pid))
        wait_for(lambda: "Qapu is running" in self.log.read_text() or process.poll() is not None)
        assert process.poll() is None, self.log.read_text()
        self.started += psutil.Process(process.pid).children(recursive=True)
        return process

    def alive(self):
        found = []
        for process in self.started:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found


@pytest.fixture
def terminal(tmp_path):
    opened = Terminal(tmp_path)
    yield opened
    for process in opened.alive():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    if opened.home.path.exists():
        remove_home(opened.home)


def one_line(result):
    assert result.returncode == 1, result.stderr
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


@pytest.mark.slow
def test_a_first_start_a_first_packet_two_kills_ctrl_c_and_a_restore_from_backup(terminal):
    process = terminal.up()
    ours = {process.pid for process in terminal.started}
    listeners = {c.laddr.ip for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN and c.pid in ours}
    assert listeners == {"127.0.0.1"}
    for private in (terminal.home.postgres_sockets, terminal.home.redis_socket.parent, terminal.home.path / "secrets"):
        assert private.stat().st_mode & 0o077 == 0
    assert "is in use by process" in one_line(terminal.run("up"))

    url, token, body = re.search(
        r"curl (\S+) .*Bearer (\S+)' .* -d '(.*)'", terminal.run("add_device", QAPU_BIND="").stdout
    ).groups()
    assert request(url, "POST", body)[0] == 401
    assert request(url, "POST", body, {"Authorization": f"Bearer {token}"}) == (200, {"Event": 200})

    for victim in terminal.alive():  # This imitates a power cut.
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    process.wait()
    process = terminal.up()

    (supervisor,) = psutil.Process(process.pid).children()  # This kill leaves every server an orphan.
    process.send_signal(signal.SIGSTOP)
    supervisor.kill()
    process.kill()
    process.wait()
    process = terminal.up()

    qapu = Live(terminal.url, terminal.home)
    qapu.settle()
    assert qapu.series(json.loads(body)["Info"]["ID"], "VRMS_R") == [231.2]
    backup = terminal.log.with_name("backup")
    keys = qapu.api("/v1/ledger/keys")
    assert terminal.run("backup", backup).returncode == 0
    with tarfile.open(backup) as archive:
        assert int(archive.extractfile("POSTGRESQL_VERSION").read()) >= 15

    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert terminal.alive() == []

    assert "has a database already" in one_line(terminal.run("restore_backup", backup))
    remove_home(terminal.home)
    damaged = backup.with_name("damaged")
    damaged.write_bytes(backup.read_bytes()[:-8] + bytes(8))
    assert "not a whole backup" in one_line(terminal.run("restore_backup", damaged))
    assert terminal.run("restore_backup", backup).returncode == 0
    terminal.up()
    qapu = Live(terminal.url, terminal.home)
    device = json.loads(body)["Info"]["ID"]
    assert qapu.series(device, "VRMS_R") == [231.2]
    assert qapu.api("/v1/ledger/keys") == keys
    assert qapu.api(f"/v1/devices/{device}/ledger/verify")["valid"]

    (lockout,) = qapu.api(f"/v1/devices/{device}/lockouts")["results"]
    assert lockout["kind"] == "restore"
    assert f"This database is a backup of {lockout['note']}" in terminal.log.read_text()
    assert "Pumps released: 1." in terminal.run("release_fleet").stdout
    assert qapu.api(f"/v1/devices/{device}/lockouts")["results"] == []


@pytest.mark.slow
def test_without_a_password_one_is_shown_and_a_killed_launcher_takes_everything_with_it(terminal):
    del terminal.environment["QAPU_ADMIN_PASSWORD"]
    process = terminal.up()
    login = {"username": "admin", "password": re.search(r"with the password (\S+)", terminal.log.read_text())[1]}
    assert request(f"{terminal.url}/v1/auth/login", "POST", json.dumps(login))[0] == 200
    assert request(f"{terminal.url}/static/unfold/css/styles.css")[0] == 200
    process.kill()
    process.wait()
    if sys.platform == "linux":
        wait_for(lambda: not terminal.alive())


def test_a_taken_port_is_explained_in_one_line(terminal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        message = one_line(terminal.run("up", QAPU_FLOWER_BIND=f"127.0.0.1:{taken.getsockname()[1]}"))
    assert "already in use" in message
    assert "QAPU_FLOWER_BIND" in message


@pytest.mark.parametrize(
    "setting",
    [
        {"QAPU_BIND": "8000"},
        {"QAPU_TIME_ZONE": "Mars/Olympus"},
        {"QAPU_DEVICE_NETWORKS": "127.0.0.1/8"},
        {"QAPU_LANES": "0"},
        {"QAPU_LANGUAGE": "de"},
        {"QAPU_TIME_ZONE": "CET"},
    ],
    ids=str,
)
def test_a_bad_setting_is_explained_in_one_line(terminal, setting):
    ((name, value),) = setting.items()
    assert f"{name}={value}" in one_line(terminal.run("up", **setting))


def test_a_command_says_so_when_qapu_is_not_running(terminal):
    assert "start it with `qapu up`" in one_line(terminal.run("add_device"))
    doctor = terminal.run("doctor")
    assert doctor.returncode == 1
    assert doctor.stdout.count("Start Qapu with `qapu up`") == 2


@pytest.mark.slow
def test_the_benchmark_reports_its_figures(terminal):
    figures = json.loads(terminal.run("bench", "--json", "--devices", "5", "--days", "9").stdout.splitlines()[-1])
    assert all(figures[name] > 0 for name in ("empty_chain_per_s", "drain_per_s", "http_per_s", "bytes_per_value"))
    assert min(figures[name] for name in ("packet_to_stop_ms", "device_list_ms", "year_chart_ms")) > 0
    assert figures["packets"] == 5 * 144


@pytest.mark.slow
def test_the_demo_has_history_and_shows_an_alarm_stopping_a_pump_and_its_home_takes_no_real_fleet(terminal):
    process = terminal.up("--demo")
    qapu = Live(terminal.url, terminal.home)
    (alarm,) = wait_for(lambda: qapu.api("/v1/alarms")["results"])
    device = f"/v1/devices/{alarm['device_id']}"
    wait_for(lambda: [command for command in qapu.api(f"{device}/commands")["results"] if command["followed"]])
    assert len(qapu.api(f"{device}/windows?variable=AE_DELTA")["results"]) >= 30
    cost = qapu.api(f"{device}/costs")
    assert cost["unpriced_kwh"] == "0.000"
    assert float(cost["totals"][0]["amount"]) > 10_000
    assert len(qapu.api("/v1/automations")["results"]) == 3
    assert len(wait_for(lambda: qapu.api("/v1/projects/1/statements")["results"])) == 3
    assert qapu.api("/v1/projects/1/report")["totals"]["m3"] > 100_000
    wait_for(lambda: "the partner received" in (terminal.home.path / "logs" / "simulator.log").read_text())
    wait_for(lambda: qapu.api("/v1/rollouts")["results"][0]["counts"]["waiting"] < 2)
    assert qapu.api(f"{device}/ledger/verify")["valid"]
    wait_for(lambda: qapu.sql("SELECT 1 FROM connectivity_state WHERE device_id IS NOT NULL AND state = 'online'"))
    assert terminal.run("doctor").stdout.replace("FAIL  ping", "").count("FAIL") == 0
    assert browser.open_every_page(terminal.url) > 100
    assert "holds simulated devices" in one_line(terminal.run("add_device"))
    process.terminate()
    process.wait(60)
    assert "holds the demo" in one_line(terminal.run("up"))
