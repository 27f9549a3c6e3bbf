"""Folders that a private server can reach, wherever the home is."""

import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from qapu_project.home import Home
from qapu_project.launcher.messages import LaunchError, say

SYSTEM_FOLDER = Path("/var/lib/qapu")
LONGEST_SOCKET_FOLDER = 70  # A socket's whole path must fit in about 100 bytes.


def postgres_account() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root, so under root it runs as this user."""
    with suppress(KeyError):
        return pwd.getpwnam("postgres")
    return pwd.getpwnam("nobody")


def run_as_postgres(*command: str | Path) -> subprocess.CompletedProcess[str]:
    run = partial(subprocess.run, command, capture_output=True, text=True)
    if os.geteuid() != 0:
        return run()
    account = postgres_account()
    return run(user=account.pw_uid, group=account.pw_gid, extra_groups=[], cwd="/")


def postgres_can_reach(path: Path) -> bool:
    return run_as_postgres("test", "-x", path).returncode == 0


def give_to_postgres(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    if os.geteuid() == 0:
        os.chown(folder, postgres_account().pw_uid, postgres_account().pw_gid)
    return folder


def server_folder(home: Home, name: str) -> Path:
    """Return `name` in the home or, if PostgreSQL cannot get there, a system folder that the home links to."""
    home.create()
    entry = home.path / name
    if entry.is_symlink() and not entry.exists():
        raise LaunchError(f"{entry} links to {entry.readlink()}, which is gone; restore it, or remove the link.")
    if not entry.exists():
        if postgres_can_reach(home.path):
            entry.mkdir()
        else:
            if not SYSTEM_FOLDER.exists():
                SYSTEM_FOLDER.mkdir()
                SYSTEM_FOLDER.chmod(0o711)
            entry.symlink_to(tempfile.mkdtemp(prefix=f"{name}-", dir=SYSTEM_FOLDER))
            say(f"PostgreSQL's user cannot enter {home.path}, so its {name} folder links to {entry.resolve()}.")
        entry.chmod(0o711)
    return entry.resolve()


def prepare_sockets(home: Home) -> None:
    """Make the private folders that the servers listen in. No other user can enter them."""
    home.create()
    entry = home.path / "sockets"
    # A link into /tmp may dangle after a reboot, or its name may have been taken by someone else.
    if entry.is_symlink():
        is_ours = entry.exists() and entry.resolve() == entry.readlink() and entry.stat().st_uid == os.geteuid()
        if not is_ours:
            entry.unlink()
    if not entry.exists():
        path = str(entry)
        plain = path.isascii() and not set(path) & set(" ,%?#'\"\\;")  # It goes into URLs and server options.
        if plain and len(path) <= LONGEST_SOCKET_FOLDER and postgres_can_reach(home.path):
            entry.mkdir()
        else:
            entry.symlink_to(tempfile.mkdtemp(prefix="qapu-sockets-", dir=Path("/tmp").resolve()))
        entry.chmod(0o711)
    give_to_postgres(home.postgres_sockets)
    home.redis_socket.parent.mkdir(mode=0o700, exist_ok=True)


def remove_home(home: Home) -> None:
    """Delete a home, and the folders that it links to."""
    for entry in home.path.iterdir():
        if entry.is_symlink():
            shutil.rmtree(entry.resolve(), ignore_errors=True)
    shutil.rmtree(home.path, ignore_errors=True)


@contextmanager
def scratch_home() -> Iterator[Home]:
    """A home that is deleted afterwards. It lies in /var/tmp, because /tmp may be memory and not a disk."""
    home = Home(Path(tempfile.mkdtemp(prefix="qapu-", dir="/var/tmp")).resolve())
    home.path.chmod(0o711)
    try:
        prepare_sockets(home)
        yield home
    finally:
        remove_home(home)
