"""`qapu bench`: starts Qapu in a scratch home, and runs the benchmark of `apps.ops` against it."""

import os
import secrets
import signal

from qapu_project.home import Home
from qapu_project.launcher import stack
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.up import stop_on_signals
from qapu_stress.benchmark.options import parse

KEPT_SETTINGS = ("QAPU_LANES", "QAPU_BATCH_SIZE")


def main(options: list[str]) -> None:
    parse(options)
    stop_on_signals()
    with scratch_home() as home, stack.running(home, scratch_environment(), programs_home=Home.configured()) as qapu:
        try:
            stack.run_python(qapu.environment, "qapu_stress.benchmark", *options)
        finally:
            if redis := qapu.supervisor.pid("redis"):
                os.kill(redis, signal.SIGCONT)  # in case the benchmark was killed while it had Redis frozen


def scratch_environment() -> dict[str, str]:
    """Private servers, free ports on loopback, and none of the caller's mail servers, brokers or buckets."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in KEPT_SETTINGS or not (name.startswith("QAPU_") or name in ("DATABASE_URL", "REDIS_URL"))
    } | {
        "QAPU_BIND": free_address(),
        "QAPU_FLOWER_BIND": free_address(),
        "QAPU_FTP_BIND": free_address(),
        "QAPU_DEVICE_PORT": free_address().rpartition(":")[2],
        "QAPU_DEVICE_NETWORKS": "127.0.0.0/8",
        "QAPU_ADMIN_PASSWORD": secrets.token_urlsafe(),
    }
