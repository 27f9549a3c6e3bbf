"""Finds a server's programs: on the machine, else from conda-forge, else from Debian."""

import fcntl
import itertools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qapu_project.home import Home
from qapu_project.launcher import errands
from qapu_project.launcher.folders import postgres_can_reach, server_folder
from qapu_project.launcher.messages import LaunchError, say

CONDA_CHANNEL = "conda-forge"


@dataclass(frozen=True)
class Software:
    title: str
    executables: tuple[str, ...]
    oldest_version: int
    folders: str  # This pattern finds it where distributions keep it off the PATH.
    conda_package: str
    debian_package: str
    install_from_debian: Callable[[Path], None]
    needs_root: bool = False
    version_option: str = "--version"


_run = partial(subprocess.run, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)


def apt_install(package: str) -> None:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120"]
    _run([*apt, "update"], env=environment, check=False)
    _run([*apt, "install", "-y", "--no-install-recommends", package], env=environment)


def _debian_postgres(_prefix: Path) -> None:
    # Left alone, the package would start a cluster of its own on port 5432.
    apt_install("postgresql-common")
    no_cluster = Path("/etc/postgresql-common/createcluster.d/qapu.conf")
    no_cluster.parent.mkdir(exist_ok=True)
    no_cluster.write_text("create_main_cluster = false\n")
    try:
        apt_install("postgresql")
    finally:
        no_cluster.unlink()


def unpacker(executable: str, *packages: str) -> Callable[[Path], None]:
    """Unpacks Debian's packages, with the libraries that are missing. That needs no root and starts no service."""

    def unpack(prefix: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            lists = Path(folder, "lists")
            (lists / "partial").mkdir(parents=True)
            apt = ["apt-get", "-qq", "-o", f"Dir::State::lists={lists}", "-o", f"Dir::Cache={folder}"]
            run = partial(_run, cwd=folder)
            run([*apt, "update"], check=False)
            plan = run([*apt, "--simulate", "--no-install-recommends", "install", *packages]).stdout
            run([*apt, "download", *{*packages, *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)}])
            (prefix / "bin").mkdir(parents=True, exist_ok=True)
            for archive in Path(folder).glob("*.deb"):
                run(["dpkg-deb", "--extract", archive, prefix / "debian"])
        root = prefix / "debian"
        starter = prefix / "bin" / Path(executable).name
        libraries = shlex.quote(":".join(map(str, [*root.glob("usr/lib/*-linux-*"), *root.glob("lib/*-linux-*")])))
        starter.unlink(missing_ok=True)
        starter.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {shlex.quote(str(root / executable))} "$@"\n')
        starter.chmod(0o755)

    return unpack


POSTGRES = Software(
    "PostgreSQL", ("postgres",), 15, "usr/lib/postgresql/*/bin", "postgresql", "postgresql", _debian_postgres, True
)
REDIS = Software(
    "Redis",
    ("redis-server", "valkey-server"),
    7,
    "usr/sbin",
    "redis-server",
    "redis-server",
    unpacker("usr/bin/redis-server", "redis-server", "redis-tools"),
)
MOSQUITTO = Software(
    "Mosquitto",
    ("mosquitto",),
    2,
    "usr/sbin",
    "mosquitto",
    "mosquitto",
    unpacker("usr/sbin/mosquitto", "mosquitto"),
    version_option="-h",
)


def find(software: Software, home: Home, version: int | None = None) -> Path:
    """Return the server's executable, installing it into `home` if need be. `version` asks for one major version."""
    if found := _first_suitable(software, _on_the_machine(software), version):
        return found
    with (home.folder("run") / "installing").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # `up` and `test` may both try to install it.
        return _install(software, server_folder(home, "programs") / software.conda_package, version)


def _install(software: Software, prefix: Path, version: int | None) -> Path:
    if found := _first_suitable(software, [*_on_the_machine(software), prefix / "bin"], version):
        return found

    constraint = f"={version}" if version else f">={software.oldest_version}"
    say(f"No suitable {software.title} is on this machine; installing conda-forge's build into the home ...")
    spec = f"{software.conda_package} {constraint}"
    if problem := errands.problem_with(errands.install_from_conda, CONDA_CHANNEL, spec, str(prefix)):
        say(f"Looking elsewhere, as conda-forge answered: {problem[:200]}")
    if found := _first_suitable(software, [prefix / "bin"], version):
        return found

    if can_use_apt(software):
        say(f"Installing Debian's {software.title} ...")
        try:
            software.install_from_debian(prefix)
        except subprocess.CalledProcessError as error:
            say(f"apt-get failed: {' '.join(error.stderr.split())[:200]}")
        if found := _first_suitable(software, [*_on_the_machine(software), prefix / "bin"], version):
            return found

    wanted = f"{version}, which made this home's data" if version else f"{software.oldest_version} or newer"
    raise LaunchError(f"install {software.title} {wanted} (on Debian: sudo apt install {software.debian_package}).")


def can_use_apt(software: Software) -> bool:
    return (os.geteuid() == 0 or not software.needs_root) and bool(shutil.which("apt-get"))


def _on_the_machine(software: Software) -> list[Path]:
    return [*map(Path, os.get_exec_path()), *sorted(Path("/").glob(software.folders), reverse=True)]


def _first_suitable(software: Software, folders: list[Path], version: int | None) -> Path | None:
    for folder, name in itertools.product(folders, software.executables):
        executable = folder.absolute() / name
        if shutil.which(executable) and (software.title != POSTGRES.title or postgres_can_reach(executable)):
            major = major_version(software, executable)
            if major == version or (version is None and major >= software.oldest_version):
                return executable
    return None


def major_version(software: Software, executable: Path) -> int:
    printed = subprocess.run([executable, software.version_option], capture_output=True, text=True).stdout
    return int(number[0]) if (number := re.search(r"\d+", printed)) else 0
