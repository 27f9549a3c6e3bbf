"""Starts all of Qapu's processes, in order."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from qapu_project import queues
from qapu_project.home import ROOT, Home
from qapu_project.launcher import broker, servers
from qapu_project.launcher.listeners import Listener, check_command_source
from qapu_project.launcher.messages import LaunchError
from qapu_project.launcher.supervision import Process, Supervisor, lock_home, supervised

CORES = os.cpu_count() or 1
WEB_WORKERS = 2 if CORES >= 4 else 1  # The fewer there are, the more packets share a commit.
# Qapu is ready once these accept packets. Nothing waits for the others, which supervisord restarts until they run.
ESSENTIAL = ("web", "device-door")
QAPU = [sys.executable, "-m", "qapu_project.launcher"]
CELERY = [sys.executable, "-m", "celery", "--quiet", "--app", "qapu_project"]


@dataclass(frozen=True)
class Stack:
    supervisor: Supervisor
    environment: dict[str, str]
    web: Listener
    device_endpoint: Listener
    flower: Listener
    ftp: Listener


@contextmanager
def running(
    home: Home, environment: dict[str, str], programs_home: Home, *, demo: bool = False, only: Sequence[str] = ()
) -> Iterator[Stack]:
    """Run Qapu in `home` until the block ends. `only` chooses some processes, for one machine of several."""
    listeners = {
        "web": Listener.configured(environment, "QAPU_BIND", "127.0.0.1:8000"),
        "flower": Listener.configured(environment, "QAPU_FLOWER_BIND", "127.0.0.1:5555"),
        "ftp": Listener.configured(environment, "QAPU_FTP_BIND", "127.0.0.1:2121"),
    }
    if environment.get("QAPU_DEVICE_BIND"):
        listeners["device-door"] = Listener.configured(environment, "QAPU_DEVICE_BIND")
    if len({(listener.host, listener.port) for listener in listeners.values()}) < len(listeners):
        raise LaunchError("QAPU_BIND, QAPU_DEVICE_BIND, QAPU_FLOWER_BIND and QAPU_FTP_BIND must differ.")
    if only and not (environment.get("DATABASE_URL") and environment.get("REDIS_URL")):
        raise LaunchError("--only needs DATABASE_URL and REDIS_URL, which name the servers that the machines share.")
    if not only or "sender" in only:
        check_command_source(environment)
    devices = listeners.get("device-door", listeners["web"])

    with lock_home(home):
        for name in listeners.keys() & (only or listeners):
            listeners[name].check_free()
        environment = environment | {
            "QAPU_HOME": str(home.path),
            "FLOWER_BASIC_AUTH": f"admin:{home.secret('flower')}",  # Any user could read a command-line option.
            "MALLOC_ARENA_MAX": "2",  # Otherwise each thread keeps a heap of its own.
            "ARROW_DEFAULT_MEMORY_POOL": "system",  # pyarrow's own allocator keeps far more of what it has used.
            "PYTHONNODEBUGRANGES": "1",  # Tracebacks then name lines but no columns, and the loaded code is smaller.
            "CELERY_SKIP_CHECKS": "1",  # `prepare` runs them. In a worker they would load the API and the admin.
        }
        private = servers.private_servers(home, environment, programs_home)
        if demo and (demo_broker := broker.for_demo(home, programs_home)):
            mosquitto, environment["QAPU_MQTT_URL"] = demo_broker
            private.append(mosquitto)
        processes = _choose(_processes(listeners, environment, demo=demo), only)
        # The settings have these addresses, and supervisord reads the settings for all the processes.
        home.save_addresses(devices.url, environment.get("QAPU_DEVICE_PORT") or "80", listeners["ftp"].ftp_url)
        with supervised(home, [*private, *processes.values()], environment) as supervisor:
            servers.wait_for_servers(supervisor, environment)
            run_python(environment, "qapu_project.launcher", "prepare", *(["--demo"] if demo else []))
            for name in processes:
                supervisor.start(name)
            for name in processes.keys() & ESSENTIAL:
                supervisor.wait_for(name, partial(listeners[name].answers, "/healthz"))
            yield Stack(supervisor, environment, listeners["web"], devices, listeners["flower"], listeners["ftp"])


def _processes(listeners: dict[str, Listener], environment: dict[str, str], *, demo: bool) -> Iterator[Process]:
    yield _web("web", "application", listeners["web"])
    if "device-door" in listeners:
        yield _web("device-door", "devices", listeners["device-door"])
    # With at least three processes, two backlogs leave one free. When the cores are short, the lower priority lets
    # packets come in first, so that they reach the pipeline in larger and cheaper batches.
    yield _worker("pipeline", queues.PIPELINE, "prefork", size=min(max(CORES, 3), 4), niceness=5)
    yield _worker("ticks", queues.TICKS, "threads", size=2)
    # An alarm's messages cost far more than its stop, and must leave the cores to the stops of other pumps.
    yield _worker("decisions", queues.DECISIONS, "threads", size=sum(queues.DECISIONS.values()), niceness=15)
    yield _worker("deliveries", queues.DELIVERIES, "threads", size=sum(queues.DELIVERIES.values()))
    yield Process("sender", [*QAPU, "send_commands"])
    yield Process("beat", [*CELERY, "beat"])
    yield _flower(listeners["flower"])
    yield Process("ftp", [*QAPU, "serve_firmware", listeners["ftp"].host, str(listeners["ftp"].port)])
    if environment.get("QAPU_MQTT_URL"):
        yield Process("mqtt", [*QAPU, "mqtt_ingest"])
    if demo:
        yield Process("simulator", [*QAPU, "simulate", "--demo"])


def _choose(processes: Iterable[Process], only: Sequence[str]) -> dict[str, Process]:
    by_name = {process.name: process for process in processes}
    if unknown := [name for name in only if name not in by_name]:
        raise LaunchError(f"there is no process {unknown[0]}; there are {', '.join(by_name)}.")
    return {name: by_name[name] for name in only or by_name}


def run_python(environment: dict[str, str], module: str, *arguments: str) -> None:
    """Run a module in a process of its own, since Django's settings are fixed once it has read them."""
    if status := subprocess.run([sys.executable, "-m", module, *arguments], env=environment, cwd=ROOT).returncode:
        sys.exit(status)  # The process has printed the reason.


def _worker(name: str, served: Iterable[str], pool: str, *, size: int, niceness: int = 0) -> Process:
    options = [f"--hostname={name}@%h", f"--queues={','.join(served)}", f"--pool={pool}", f"--concurrency={size}"]
    command = [*CELERY, "worker", *options, "--without-gossip", "--without-mingle"]
    return Process(name, ["nice", "-n", str(niceness), *command])


def _web(name: str, application: str, listener: Listener) -> Process:
    options = {
        "interface": "asginl",
        "http": "1",
        "host": listener.host,
        "port": listener.port,
        "workers": WEB_WORKERS,
        "http1-header-read-timeout": 60_000,
        "backlog": 4096,
        "backpressure": 8192,  # This counts connections: up to 4,000 streams, and the slow modems.
        "workers-kill-timeout": 5,
        "log-level": "warning",
    }
    flags = [f"--{option}={value}" for option, value in options.items()]
    return Process(name, [sys.executable, "-m", "granian", *flags, "--no-ws", f"qapu_project.asgi:{application}"])


def _flower(listener: Listener) -> Process:
    options = [f"--address={listener.host}", f"--port={listener.port}", "--read_only", "--max_tasks=1000"]
    return Process("flower", ["nice", "-n", "12", *CELERY, "flower", *options, "--logging=warning"])
