"""A Qapu in a temporary home, with servers of its own on loopback."""

import os
import secrets
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from qapu_project.home import Home
from qapu_project.launcher import stack
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.up import stop_on_signals

KEPT_SETTINGS = ("QAPU_LANES", "QAPU_BATCH_SIZE")


def environment() -> dict[str, str]:
    """Leave out the caller's settings, so that none of their databases, mail servers or buckets is used."""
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
        "QAPU_COMPACT_AFTER_DAYS": "0",  # A run compacts when it means to, and not when beat does.
        "QAPU_ADMIN_PASSWORD": secrets.token_urlsafe(),
    }


@contextmanager
def running(*, small_disk: bool = False, **variables: str) -> Iterator[stack.Stack]:
    stop_on_signals()
    with scratch_home() as home, ExitStack() as cleanup:
        if small_disk:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4g,mode=711", "qapu", home.path], check=True)
            cleanup.callback(subprocess.call, ["umount", home.path])
        with stack.running(home, environment() | variables, programs_home=Home.configured()) as qapu:
            try:
                # Flower's start would slow the first measurement, and its watching is part of every figure.
                qapu.supervisor.wait_for("flower", lambda: qapu.flower.answers("/healthcheck"))
                yield qapu
            finally:
                if redis := qapu.supervisor.pid("redis"):
                    os.kill(redis, signal.SIGCONT)  # The run may have been killed while it had Redis frozen.
