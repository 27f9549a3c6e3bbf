"""`qapu bench`: starts Qapu in a scratch home, and runs the benchmark of `apps.ops` against it."""

import argparse
import os
import secrets

from qapu_project.home import Home
from qapu_project.launcher import stack
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.up import stop_on_signals

KEPT_SETTINGS = ("QAPU_LANES", "QAPU_BATCH_SIZE")


def main(options: list[str]) -> None:
    parser = argparse.ArgumentParser("qapu bench", description="Measure speed and size, on servers of its own.")
    parser.add_argument("--json", action="store_true", help="print the figures as one line of JSON")
    parser.add_argument("--devices", type=int, default=1000, help="each sends a full day, 144 packets (default 1000)")
    if not 1 <= parser.parse_args(options).devices <= 100_000:
        parser.error("--devices must be from 1 to 100000")
    stop_on_signals()
    environment = {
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
    with scratch_home() as home, stack.running(home, environment, programs_home=Home.configured()) as qapu:
        stack.run_python(qapu.environment, "apps.ops.benchmark", *options)
