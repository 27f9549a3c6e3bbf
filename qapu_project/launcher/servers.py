"""The private PostgreSQL and Redis of a home. They listen on sockets in private folders, and on no port."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from qapu_project.home import Home
from qapu_project.launcher import errands, folders, programs
from qapu_project.launcher.messages import LaunchError, say
from qapu_project.launcher.supervision import Process, Supervisor

POSTGRES_OPTIONS = {
    "listen_addresses": "",
    "unix_socket_permissions": "0700",
    "port": "5432",  # It names the socket, whatever PGPORT says.
    "timezone": "UTC",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "max_wal_size": "2GB",
    "autovacuum_naptime": "10s",  # The tables of packets in flight turn over in seconds.
}


def private_servers(home: Home, environment: Mapping[str, str], programs_home: Home) -> list[Process]:
    """Return the servers that `environment` has no URL for. Missing programs are installed into `programs_home`."""
    folders.prepare_sockets(home)
    wanted = {"DATABASE_URL": postgres, "REDIS_URL": _redis}
    return [server(home, programs_home) for url, server in wanted.items() if not environment.get(url)]


def wait_for_servers(supervisor: Supervisor, environment: Mapping[str, str]) -> None:
    home = supervisor.home
    if not environment.get("DATABASE_URL"):
        supervisor.wait_for("postgres", lambda: database_is_ready(home))
    if url := environment.get("REDIS_URL"):
        if not _redis_answers(url):
            raise LaunchError("the Redis in REDIS_URL does not answer.")
    else:
        supervisor.wait_for("redis", lambda: _redis_answers(home.redis_url))


def postgres_version(home: Home) -> int | None:
    return int((home.path / "postgres" / "data" / "PG_VERSION").read_text()) if home.has_database else None


def postgres(home: Home, programs_home: Home, version: int | None = None) -> Process:
    """`version` is the major version for a new database. One that exists keeps its own."""
    folders.prepare_sockets(home)
    folder = folders.give_to_postgres(folders.server_folder(home, "postgres"))
    folder.chmod(0o700)
    data = folder / "data"
    program = programs.find(programs.POSTGRES, programs_home, postgres_version(home) or version).resolve()
    if not data.exists():
        _create_cluster(program.with_name("initdb"), data, home.secret("postgres"))
    _remove_stale_locks(data / "postmaster.pid", *home.postgres_sockets.glob(".*.lock"))
    options = POSTGRES_OPTIONS | {"unix_socket_directories": str(home.postgres_sockets)}
    flags = [f"--{name}={value}" for name, value in options.items()]
    # Under root it runs as another user, who must not see the secrets in our environment.
    variables = ["LC_ALL=C"]
    if "LD_LIBRARY_PATH" in os.environ:
        variables.append(f"LD_LIBRARY_PATH={os.environ['LD_LIBRARY_PATH']}")
    command = ["env", "-i", *variables, str(program), "-D", str(data), *flags]
    user = folders.postgres_account().pw_name if os.geteuid() == 0 else None
    return Process("postgres", command, is_server=True, stop_signal="INT", user=user)


def _create_cluster(initdb: Path, data: Path, password: str) -> None:
    say("Creating the database ...")
    draft = data.with_name("draft")  # It is renamed when complete, so that a kill leaves no half-made database.
    shutil.rmtree(draft, ignore_errors=True)
    password_file = data.with_name("password")
    password_file.write_text(password)
    password_file.chmod(0o644)  # Only PostgreSQL's user can enter its folder.
    options = ["--username=qapu", f"--pwfile={password_file}", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    done = folders.run_as_postgres(initdb, *options, draft)
    password_file.unlink()
    if done.returncode:
        raise LaunchError(f"initdb failed: {' '.join(done.stderr.split())}")
    draft.rename(data)


def _remove_stale_locks(*files: Path) -> None:
    """PostgreSQL refuses to start if any process has the id in its lock file, as one may after a reboot."""
    for file in files:
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            holder = psutil.Process(int(file.read_text().partition("\n")[0]))
            if holder.status() == psutil.STATUS_ZOMBIE or holder.name() != "postgres":
                file.unlink()


def database_is_ready(home: Home) -> bool:
    return not errands.problem_with(errands.open_database, home.database_url)


def _redis(home: Home, programs_home: Home) -> Process:
    # Nothing is saved: PostgreSQL holds everything that matters.
    options = ["--port", "0", "--unixsocket", str(home.redis_socket), "--unixsocketperm", "700", "--save", ""]
    return Process("redis", [programs.find(programs.REDIS, programs_home), *options], is_server=True)


def _redis_answers(url: str) -> bool:
    return not errands.problem_with(errands.ping_redis, url)
