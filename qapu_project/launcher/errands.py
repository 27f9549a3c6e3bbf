"""The steps of a start that need a large library.

Python never unloads one, and the launcher lives as long as Qapu does. So each of these runs in a process of its own,
and imports its library only there.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from qapu_project.home import ROOT


def problem_with(errand: Callable[..., None], *arguments: str) -> str | None:
    """Run a function of this module. If it fails, return the reason in one line."""
    python_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, errand.__name__],
        input=json.dumps(arguments),  # Any user could read a password on the command line.
        env=os.environ | {"PYTHONPATH": python_path},
        capture_output=True,
        text=True,
    )
    if done.returncode == 0:
        return None
    return done.stderr.strip().rpartition("\n")[2] or f"Python ended with status {done.returncode}."


def read_settings() -> None:
    import_module("qapu_project.settings")


def open_database(url: str) -> None:
    """Connect to a private server, and create Qapu's database if it is missing."""
    import psycopg

    with psycopg.connect(url, dbname="postgres", port=5432, autocommit=True) as connection:
        if not connection.execute("SELECT 1 FROM pg_database WHERE datname = 'qapu'").fetchone():
            connection.execute("CREATE DATABASE qapu")


def ping_redis(url: str) -> None:
    import redis

    with redis.Redis.from_url(url, socket_timeout=3, socket_connect_timeout=3) as client:
        client.ping()


def install_from_conda(channel: str, spec: str, prefix: str) -> None:
    import asyncio

    import rattler

    async def install(cache: str) -> None:
        gateway = rattler.Gateway(cache_dir=Path(cache, "index"))
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve([channel], [spec], gateway=gateway, virtual_packages=virtual)
        await rattler.install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)

    with tempfile.TemporaryDirectory(dir=Path(prefix).parent) as cache:
        asyncio.run(install(cache))


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]](*json.load(sys.stdin))
    except Exception as error:
        print(" ".join(str(error).split()) or repr(error), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down, which would hide the outcome.
