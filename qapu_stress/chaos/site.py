"""A Qapu to try faults on: one machine, or two hosts in network namespaces that share its servers."""

import ctypes
import http.client
import json
import os
import random
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import psutil
import psycopg

from qapu_project.home import ROOT, Home
from qapu_project.launcher import servers, stack
from qapu_project.launcher.folders import prepare_sockets, scratch_home
from qapu_project.launcher.messages import LaunchError
from qapu_project.launcher.supervision import Supervisor, supervised
from qapu_stress.benchmark.launch import scratch_environment

NETWORK = "10.77.0"  # it exists only within the namespace that `--hosts` makes for itself
CLONE_NEWNET = 0x40000000
HOST_PROCESSES = "web,pipeline,ticks,decisions,deliveries,sender,beat"
LANES = ("4", "3")  # hosts that disagree, as in the middle of a change


@dataclass
class Site:
    home: Home
    environment: dict[str, str]
    supervisors: list[Supervisor]
    doors: list[tuple[str, int]]
    network: str
    links: list[str] = field(default_factory=list)
    token: str = ""

    def request(self, method: str, path: str, body: dict[str, Any] | None, key: str = "") -> tuple[int, Any]:
        """The status and the content of the answer, from any of the web servers."""
        connection = http.client.HTTPConnection(*random.choice(self.doors), timeout=30)
        headers = {"Content-Type": "application/json", "Host": "localhost", "Authorization": self.token}
        if key:
            headers["Idempotency-Key"] = key
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        try:
            return reply.status, json.loads(content)
        except ValueError:
            raise OSError(f"{path} answered {reply.status} with {content[:300]!r}") from None

    def api(self, path: str, body: dict[str, Any] | None = None, *, method: str = "POST") -> Any:
        status, content = self.request(method if body else "GET", path, body)
        if status >= 300:
            raise OSError(f"{path} answered {content}")
        return content

    def log_in(self) -> None:
        login = {"username": "admin", "password": self.environment["QAPU_ADMIN_PASSWORD"]}
        self.token = f"Bearer {self.api('/v1/auth/login', login)['token']}"

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.home.database_url, autocommit=True, connect_timeout=5)

    def sql(self, query: str, *parameters: object) -> list[Any]:
        with self.connect() as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def pid(self, name: str, chance: random.Random) -> int:
        """0 while it is between two lives."""
        holders = [
            each for each in self.supervisors if name in {info["name"] for info in each.control.getAllProcessInfo()}
        ]
        return chance.choice(holders).pid(name)

    def kill_own(self, pid: int) -> None:
        with suppress(psutil.Error):
            if psutil.Process() in (process := psutil.Process(pid)).parents():
                process.kill()

    def cut_off(self, chance: random.Random) -> str:
        """Pull a host's cable. Returns its link, for `reconnect`."""
        _ip("link", "set", link := chance.choice(self.links), "nomaster")
        return link

    def reconnect(self, link: str) -> None:
        _ip("link", "set", link, "master", "farm")


def _ip(*arguments: str, inside: int | None = None) -> None:
    subprocess.run([*["nsenter", f"--target={inside}", "--net"] * bool(inside), "ip", *arguments], check=True)


@contextmanager
def one_machine(small_disk: bool) -> Iterator[Site]:
    environment = scratch_environment()
    with scratch_home() as home, ExitStack() as held:
        if small_disk:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4g,mode=711", "qapu", home.path], check=True)
            held.callback(subprocess.call, ["umount", home.path])
        running = held.enter_context(stack.running(home, environment, programs_home=Home.configured()))
        yield Site(home, running.environment, [running.supervisor], [("127.0.0.1", running.web.port)], "127.0.0")


def leave_the_network() -> None:
    """Move this process into a network namespace of its own, from which nothing can reach anything else."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        raise LaunchError("this process may not make a network namespace.")
    _ip("link", "set", "lo", "up")


@contextmanager
def two_hosts() -> Iterator[Site]:
    """After `leave_the_network`. The servers and the devices stay in that namespace."""
    _ip("link", "add", "farm", "up", "type", "bridge")
    for number in range(1, 40):
        _ip("address", "add", f"{NETWORK}.{number}/24", "dev", "farm")
    with scratch_home() as home, ExitStack() as held:
        environment, password = scratch_environment(), secrets.token_hex()
        postgres, redis = servers.private_servers(home, environment, Home.configured())
        with (home.path / "postgres" / "data" / "pg_hba.conf").open("a") as rules:
            rules.write(f"host all all {NETWORK}.0/24 scram-sha-256\n")
        listening = [
            replace(postgres, command=[*postgres.command, f"--listen_addresses={NETWORK}.1"]),
            replace(
                redis, command=[*redis.command, "--port", "6379", "--bind", f"{NETWORK}.1", "--protected-mode", "no"]
            ),
        ]
        servers.wait_for_servers(
            supervisor := held.enter_context(supervised(home, listening, environment)), environment
        )
        environment |= {
            "QAPU_HOME": str(home.path),
            "QAPU_SECRET_KEY": password,
            "DATABASE_URL": f"postgres://qapu:{home.secret('postgres')}@{NETWORK}.1/qapu",
            "REDIS_URL": f"redis://{NETWORK}.1/0",
            "QAPU_DEVICE_NETWORKS": f"{NETWORK}.0/24",
        }
        stack.run_python(environment, "qapu_project.launcher", "prepare")
        site = Site(home, environment, [supervisor], [], NETWORK)
        for lanes in LANES:
            held.enter_context(_host(site, lanes))
        yield site


@contextmanager
def _host(site: Site, lanes: str) -> Iterator[None]:
    link, address = f"host{len(site.links)}", f"{NETWORK}.{101 + len(site.links)}"
    with scratch_home() as home:
        prepare_sockets(home)
        shutil.copytree(site.home.folder("secrets"), home.folder("secrets"), dirs_exist_ok=True)
        own = {"QAPU_HOME": str(home.path), "QAPU_BIND": f"{address}:8000", "QAPU_LANES": lanes}
        command = [
            "unshare",
            "--net",
            "sh",
            "-c",
            'echo; read go; exec "$@"',
            "sh",
            *stack.QAPU,
            "up",
            "--only",
            HOST_PROCESSES,
        ]
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, env=site.environment | own, cwd=ROOT, **pipes) as launcher:
            try:
                _plug_in(launcher, link, address)
                site.supervisors.append(Supervisor(home, launcher))
                site.doors.append((address, 8000))
                site.links.append(link)
                yield
            finally:
                launcher.terminate()


def _plug_in(launcher: Any, link: str, address: str) -> None:
    launcher.stdout.readline()  # it has its namespace
    _ip("link", "add", link, "up", "master", "farm", "type", "veth", "peer", "eth0", "netns", str(launcher.pid))
    for change in ("link set lo up", "link set eth0 up", f"address add {address}/24 dev eth0"):
        _ip(*change.split(), inside=launcher.pid)
    os.write(launcher.stdin.fileno(), b"\n")
    if b"is running" not in (said := launcher.stderr.readline()):
        raise LaunchError(f"a host did not start: {said.decode()}")
    time.sleep(1)
