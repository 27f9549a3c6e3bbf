"""The Qapu that faults are tried on: one machine, or two hosts in network namespaces that share its servers."""

import ctypes
import os
import random
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from subprocess import PIPE

import psycopg
from psycopg.rows import TupleRow

from qapu_project.home import ROOT, Home
from qapu_project.launcher import servers, stack
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.messages import LaunchError
from qapu_project.launcher.supervision import Supervisor, supervised
from qapu_stress import client, scratch

NETWORK = "10.77.0"  # It exists only within the namespace that `--hosts` makes for itself.
CLONE_NEWNET = 0x40000000
HOST_PROCESSES = "web,pipeline,ticks,decisions,deliveries,sender,beat"
WEBHOOK_HOST = 2  # the last byte of the address that webhooks may call
LANES = ("4", "3")  # The hosts disagree, as in the middle of a change.


class Cluster:
    def __init__(self, supervisor: Supervisor, environment: dict[str, str], network: str) -> None:
        self.home = supervisor.home
        self.database_url = self.home.database_url
        self.environment = environment
        self.network = network
        self.device_port = int(environment["QAPU_DEVICE_PORT"])
        self.supervisors = [supervisor]
        self.servers: list[client.Address] = []
        self.links: dict[str, Supervisor] = {}  # the hosts, by the names of their network links

    @cached_property
    def api(self) -> client.Api:
        password = self.environment["QAPU_ADMIN_PASSWORD"]
        login = client.Api(self.servers).call("POST", "/v1/auth/login", username="admin", password=password)
        return client.Api(self.servers, login["token"])

    def create_user(self, username: str) -> int:
        return self.api.call("POST", "/v1/users", username=username, password=secrets.token_urlsafe())["id"]

    def connect(self) -> psycopg.Connection[TupleRow]:
        return psycopg.connect(self.database_url, autocommit=True, connect_timeout=5)

    def sql(self, query: str, *parameters: object) -> list[TupleRow]:
        with self.connect() as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def pid(self, name: str, rng: random.Random) -> int:
        """Pick a host that runs the process. The id is 0 while the process is being restarted."""
        hosts = [
            host for host in self.supervisors if name in {each["name"] for each in host.control.getAllProcessInfo()}
        ]
        return rng.choice(hosts).pid(name)

    def cut_off(self, link: str) -> bool:
        _run(f"ip link set {link} nomaster")
        return True

    def reconnect_hosts(self) -> None:
        for link in self.links:
            _run(f"ip link set {link} master farm")


def _run(command: str) -> None:
    subprocess.run(command.split(), check=True)


@contextmanager
def one_machine(*, small_disk: bool = False) -> Iterator[Cluster]:
    with scratch.running(small_disk=small_disk, QAPU_OUTBOUND_NETWORKS=f"127.0.0.{WEBHOOK_HOST}") as qapu:
        cluster = Cluster(qapu.supervisor, qapu.environment, "127.0.0")
        cluster.servers.append(("127.0.0.1", qapu.web.port))
        yield cluster


def isolate_network() -> None:
    """Move this process into a network namespace of its own, from which nothing can reach anything else."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        raise LaunchError("this process may not make a network namespace.")
    _run("ip link set lo up")


@contextmanager
def two_hosts() -> Iterator[Cluster]:
    """Call `isolate_network` first. PostgreSQL, Redis and the devices stay in that namespace."""
    _run("ip link add farm up type bridge")
    for number in range(1, 40):
        _run(f"ip address add {NETWORK}.{number}/24 dev farm")
    with scratch_home() as home, ExitStack() as cleanup:
        environment = scratch.environment()
        postgres, redis = servers.private_servers(home, environment, Home.configured())
        with (home.path / "postgres" / "data" / "pg_hba.conf").open("a") as rules:
            rules.write(f"host all all {NETWORK}.0/24 scram-sha-256\n")
        postgres = replace(postgres, command=[*postgres.command, f"--listen_addresses={NETWORK}.1"])
        redis = replace(redis, command=[*redis.command, *f"--port 6379 --bind {NETWORK}.1 --protected-mode no".split()])
        supervisor = cleanup.enter_context(supervised(home, [postgres, redis], environment))
        servers.wait_for_servers(supervisor, environment)
        environment |= {
            "QAPU_HOME": str(home.path),
            "QAPU_SECRET_KEY": secrets.token_hex(),
            "DATABASE_URL": f"postgres://qapu:{home.secret('postgres')}@{NETWORK}.1/qapu",
            "REDIS_URL": f"redis://{NETWORK}.1/0",
            "QAPU_DEVICE_NETWORKS": f"{NETWORK}.0/24",
            "QAPU_OUTBOUND_NETWORKS": f"{NETWORK}.{WEBHOOK_HOST}",
        }
        stack.run_python(environment, "qapu_project.launcher", "prepare")
        cluster = Cluster(supervisor, environment, NETWORK)
        for number, lanes in enumerate(LANES):
            cleanup.enter_context(_host(cluster, f"host{number}", f"{NETWORK}.{101 + number}", lanes))
        yield cluster


@contextmanager
def _host(cluster: Cluster, link: str, address: str, lanes: str) -> Iterator[None]:
    # The shell prints a line once it has its namespace, and starts Qapu when it reads one.
    shell = ["unshare", "--net", "sh", "-c", 'echo; read go; exec "$@"', "sh"]
    command = [*shell, *stack.QAPU, "up", "--only", HOST_PROCESSES]
    with scratch_home() as home:
        shutil.copytree(cluster.home.folder("secrets"), home.folder("secrets"), dirs_exist_ok=True)
        own = cluster.environment | {"QAPU_HOME": str(home.path), "QAPU_BIND": f"{address}:8000", "QAPU_LANES": lanes}
        with subprocess.Popen(command, env=own, cwd=ROOT, stdin=PIPE, stdout=PIPE, stderr=PIPE) as launcher:
            assert launcher.stdin and launcher.stdout and launcher.stderr  # noqa: PT018
            try:
                launcher.stdout.readline()
                _run(f"ip link add {link} up master farm type veth peer eth0 netns {launcher.pid}")
                for change in ("link set lo up", "link set eth0 up", f"address add {address}/24 dev eth0"):
                    _run(f"nsenter --target={launcher.pid} --net ip {change}")
                os.write(launcher.stdin.fileno(), b"\n")
                if b"is running" not in (message := launcher.stderr.readline()):
                    raise LaunchError(f"a host did not start: {message.decode()}")
                time.sleep(1)
                cluster.supervisors.append(Supervisor(home, launcher))
                cluster.servers.append((address, 8000))
                cluster.links[link] = cluster.supervisors[-1]
                yield
            finally:
                launcher.terminate()
