"""`qapu backup` and `qapu restore_backup`: a private home's database, keys and archives in one file."""

import argparse
import gzip
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import psycopg

from qapu_project.home import Home
from qapu_project.launcher import programs, servers
from qapu_project.launcher.messages import LaunchError, say
from qapu_project.launcher.supervision import lock_home, supervised

FOLDERS = ("secrets", "archive")
DUMP = "database.dump"
VERSION = "POSTGRESQL_VERSION"
# The old Qapu may have sent these since. A stop never expires, and is safe to repeat.
EXPIRE_COMMANDS = "UPDATE commands SET expire_time = now() WHERE status = 'queued' AND expire_time > now()"


def _parse(command: str, description: str, options: list[str]) -> tuple[Home, Path]:
    parser = argparse.ArgumentParser(f"qapu {command}", description=description)
    parser.add_argument("file", type=Path)
    file = parser.parse_args(options).file
    if os.environ.get("DATABASE_URL"):
        raise LaunchError("this is for a private database; with your own, use pg_dump, and copy the home's secrets/.")
    return Home.configured(), file.absolute()


def back_up(options: list[str]) -> None:
    home, file = _parse("backup", "Write the database, firmware, keys and archives to a file.", options)
    if not home.has_database:
        raise LaunchError(f"{home.path} has no database.")
    if not file.parent.is_dir() or file.exists():
        raise LaunchError(f"{file} exists already, or its folder does not.")
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        dump = Path(folder, DUMP)
        draft = Path(folder, "draft")
        with ExitStack() as cleanup:
            if not servers.database_is_ready(home):
                cleanup.enter_context(lock_home(home))
                cleanup.enter_context(_started(home))
            _run(home, "pg_dump", "--format=custom", f"--file={dump}")
        version = servers.postgres_version(home)
        Path(folder, VERSION).write_text(f"{version}\n")
        draft.touch(mode=0o600)
        with draft.open("wb") as output:
            with tarfile.open(fileobj=output, mode="w:gz", compresslevel=1) as archive:  # gzip adds a checksum.
                for path in filter(Path.exists, [Path(folder, VERSION), *(home.path / name for name in FOLDERS), dump]):
                    archive.add(path.resolve(), path.name)
            output.flush()
            os.fsync(output.fileno())
        draft.rename(file)
    say(
        f"Wrote {file}. Restoring it needs PostgreSQL {version} or newer."
        " It holds every key and password, so keep it as safe as the server."
    )


def restore(options: list[str]) -> None:
    home, file = _parse("restore_backup", "Make a new home from a backup.", options)
    with lock_home(home), tempfile.TemporaryDirectory(dir=home.folder("run")) as folder:
        if home.has_database and not home.restoring.exists():
            raise LaunchError(f"{home.path} has a database already; move it away, or set another QAPU_HOME.")
        made = _unpack(file, folder)
        for kept in Path(folder, "secrets").rglob("*"):
            own = home.path / kept.relative_to(folder)
            if own.is_file() and own.read_bytes() != kept.read_bytes() and not home.restoring.exists():
                raise LaunchError(f"{own} is another key than the backup's; move it away, or set another QAPU_HOME.")
        version = _version_that_reads(_version_of(Path(folder)), home)
        home.restoring.touch()
        shutil.rmtree(home.path / "postgres" / "data", ignore_errors=True)  # An interrupted restore leaves it.
        for name in FOLDERS:
            if Path(folder, name).exists():
                shutil.copytree(Path(folder, name), home.folder(name), dirs_exist_ok=True)
                home.folder(name).chmod(0o700)
        with _started(home, version):
            _run(home, "pg_restore", "--no-owner", "--exit-on-error", str(Path(folder, DUMP)))
            with psycopg.connect(home.database_url, port=5432) as connection:
                connection.execute(EXPIRE_COMMANDS)
        home.restored.write_text(made.isoformat())
        home.restoring.unlink()
    say(
        f"Restored the backup of {made:%Y-%m-%d %H:%M} UTC into {home.path}. Stop any other Qapu that serves these"
        " devices, and then run `qapu up`. Every pump will be locked out until you release the fleet."
    )


def _unpack(file: Path, folder: str) -> datetime:
    """Return the time at which the backup was made."""
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):  # Debian 12's Python has no `extractall` filter.
                if not (path := Path(folder, member.name).resolve()).is_relative_to(Path(folder).resolve()):
                    raise tarfile.TarError(f"{member.name} lies outside it")
                archive.extract(member, folder, set_attrs=False)
                path.chmod(0o600)
            dump = archive.getmember(DUMP)
            stream.read()  # The checksum is at the very end.
    except (OSError, EOFError, KeyError, tarfile.TarError, zlib.error) as error:
        raise LaunchError(f"{file} is not a whole backup: {error}") from None
    return datetime.fromtimestamp(dump.mtime, UTC)


def _version_of(unpacked: Path) -> int:
    """The major version of the PostgreSQL that made a backup."""
    if (unpacked / VERSION).exists():
        found = re.match(rb"(\d+)", (unpacked / VERSION).read_bytes())
    else:  # Qapu 0.1.0 wrote no such file, but a dump's header has the version after the database's name.
        with (unpacked / DUMP).open("rb") as dump:
            found = re.match(rb"PGDMP.*?qapu.{5}(\d+)", dump.read(200), re.DOTALL)
    if not found:
        raise LaunchError("this is not a backup of Qapu: it names no version of PostgreSQL.")
    return int(found[1])


def _version_that_reads(made_by: int, home: Home) -> int:
    """PostgreSQL reads the dumps of its own and of older versions. One is installed if need be."""
    oldest = max(made_by, programs.POSTGRES.oldest_version)
    software = replace(programs.POSTGRES, oldest_version=oldest, debian_package=f"postgresql-{oldest}")
    try:
        return programs.major_version(software, programs.find(software, home))
    except LaunchError as error:
        raise LaunchError(f"PostgreSQL {made_by} made this backup; {error}") from None


@contextmanager
def _started(home: Home, version: int | None = None) -> Iterator[None]:
    with supervised(home, [servers.postgres(home, home, version)], dict(os.environ)) as supervisor:
        supervisor.wait_for("postgres", lambda: servers.database_is_ready(home))
        yield


def _run(home: Home, name: str, *options: str) -> None:
    program = programs.find(programs.POSTGRES, home, servers.postgres_version(home)).resolve().with_name(name)
    target = [f"--host={home.postgres_sockets}", "--port=5432", "--username=qapu", "--dbname=qapu"]
    environment = os.environ | {"PGPASSWORD": home.secret("postgres")}
    done = subprocess.run([program, *target, *options], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise LaunchError(f"{name} failed: {' '.join(done.stderr.split())[:300]}")
