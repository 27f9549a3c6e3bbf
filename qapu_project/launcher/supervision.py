"""Runs a home's processes under supervisord, and makes sure that none outlives the launcher."""

import configparser
import ctypes
import fcntl
import os
import resource
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xmlrpc.client import ServerProxy

import psutil
from supervisor.xmlrpc import SupervisorTransport

from qapu_project.home import ROOT, Home
from qapu_project.launcher.messages import LaunchError

PR_SET_PDEATHSIG = 1
START_SECONDS = 90
START_TRIES = 5
OPEN_FILES = 16384  # Each device that is sending, or being called, needs a connection.


@dataclass(frozen=True)
class Process:
    name: str
    command: Sequence[str | Path]
    is_server: bool = False  # Servers start first and stop last.
    stop_signal: str = "TERM"
    user: str | None = None


class Supervisor:
    def __init__(self, home: Home, daemon: subprocess.Popen[bytes]) -> None:
        self.home = home
        self.daemon = daemon

    @property
    def control(self) -> Any:
        transport = SupervisorTransport(None, None, f"unix://{_control_socket(self.home)}")
        return ServerProxy("http://localhost", transport=transport).supervisor

    def answers(self) -> bool:
        """Its socket exists a moment before it listens."""
        with suppress(OSError):
            return bool(self.control.getPID())
        return False

    def _full_name(self, name: str) -> str:
        return next(f"{info['group']}:{name}" for info in self.control.getAllProcessInfo() if info["name"] == name)

    def start(self, name: str) -> None:
        self.control.startProcess(self._full_name(name), False)

    def stop(self, name: str) -> None:
        self.control.stopProcess(self._full_name(name), True)

    def pid(self, name: str) -> int:
        return int(self.control.getProcessInfo(self._full_name(name))["pid"])

    def log(self, name: str) -> Path:
        return self.home.path / "logs" / f"{name}.log"

    def wait_for(self, name: str, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + START_SECONDS
        pids = set()  # Each restart adds one, and 0 means that it is not running.
        while not is_ready():
            if name != "supervisor" and self.daemon.poll() is None:
                pids.add(self.pid(name))
            if len(pids - {0}) > START_TRIES or time.monotonic() > deadline or self.daemon.poll() is not None:
                log = self.log(name)
                last = log.read_text(errors="replace").strip().rpartition("\n")[2] if log.exists() else ""
                raise LaunchError(f"{name} did not start; {log} ends with: {last}")
            time.sleep(0.05)


@contextmanager
def lock_home(home: Home) -> Iterator[None]:
    """Hold the home's lock, and end any process that a killed launcher left running."""
    with (home.folder("run") / "lock").open("a+") as lock:
        lock.seek(0)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LaunchError(f"{home.path} is in use by process {lock.read()}; stop it or set QAPU_HOME.") from None
        lock.truncate()
        lock.write(str(os.getpid()))
        lock.flush()
        _end_leftovers(home)
        yield


@contextmanager
def supervised(home: Home, processes: Sequence[Process], environment: dict[str, str]) -> Iterator[Supervisor]:
    """Start supervisord and the servers among `processes`. The caller starts the rest, once those are ready."""
    config = _write_config(home, processes)
    _control_socket(home).unlink(missing_ok=True)
    python_path = os.pathsep.join(filter(None, [str(ROOT), environment.get("PYTHONPATH")]))
    with (home.folder("logs") / "supervisor.log").open("w") as log:
        daemon = subprocess.Popen(
            [sys.executable, "-m", _supervisord(processes), "--configuration", config],
            env=environment | {"QAPU_HOME": str(home.path), "PYTHONPATH": python_path},
            cwd=home.path,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.DEVNULL,  # On a full disk it would report a failed write here, fail again, and die.
            start_new_session=True,  # Ctrl-C then reaches only the launcher, and the session id finds our processes.
            preexec_fn=_before_exec,
        )
    _session_file(home).write_text(str(daemon.pid))
    try:
        supervisor = Supervisor(home, daemon)
        supervisor.wait_for("supervisor", supervisor.answers)
        yield supervisor
    finally:
        daemon.terminate()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):  # A second Ctrl-C ends the wait.
            daemon.wait(60)
        _end_leftovers(home)


def _supervisord(processes: Sequence[Process]) -> str:
    """Return the module to run. Servers gain nothing from a loaded Qapu, and macOS's libraries break in a fork."""
    if sys.platform == "linux" and not all(process.is_server for process in processes):
        return "qapu_project.launcher.forking"
    return "supervisor.supervisord"


def _before_exec() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def _control_socket(home: Home) -> Path:
    return home.redis_socket.with_name("supervisor")


def _session_file(home: Home) -> Path:
    return home.folder("run") / "session"


def _end_leftovers(home: Home) -> None:
    if not _session_file(home).exists():
        return
    session = int(_session_file(home).read_text() or -1)
    for stop_signal, seconds in ((signal.SIGINT, 10), (signal.SIGKILL, 5)):
        for process in _members(home, session):
            with suppress(psutil.Error):
                process.send_signal(stop_signal)
        deadline = time.monotonic() + seconds
        while _members(home, session) and time.monotonic() < deadline:
            time.sleep(0.05)
    _session_file(home).unlink()


def _members(home: Home, session: int) -> list[psutil.Process]:
    """Return the session's living processes. Its number may have been reused, so they must also work in this home."""
    folders = (home.path, (home.path / "postgres").resolve())
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == session and any(map(Path(process.cwd()).is_relative_to, folders)):
                found.append(process)
    return found


def _write_config(home: Home, processes: Sequence[Process]) -> Path:
    sections: dict[str, dict[str, object]] = {
        "supervisord": {
            "nodaemon": True,
            "nocleanup": True,  # Otherwise it deletes any other supervisord's logs in the temporary folder.
            "logfile": os.devnull,
            "logfile_maxbytes": 0,
            "pidfile": "run/supervisor.pid",
        },
        "unix_http_server": {"file": _control_socket(home), "chmod": "0700"},
        "rpcinterface:supervisor": {
            "supervisor.rpcinterface_factory": "supervisor.rpcinterface:make_main_rpcinterface"
        },
    }
    for process in processes:
        sections[f"program:{process.name}"] = {
            "command": shlex.join(map(str, process.command)),
            "priority": 1 if process.is_server else 2,
            "autostart": process.is_server,
            "autorestart": True,
            "startsecs": 0,  # With this and the next line, supervisord never gives up on a process.
            "startretries": 2**31,
            "stopsignal": process.stop_signal,
            "stopwaitsecs": 30 if process.is_server else 10,
            "killasgroup": True,
            "redirect_stderr": True,
            "stdout_logfile": f"logs/{process.name}.log",
            "stdout_logfile_maxbytes": "10MB",
            "stdout_logfile_backups": 3,
        } | ({"user": process.user} if process.user else {})
    if clients := [process.name for process in processes if not process.is_server]:
        sections["group:qapu"] = {"programs": ",".join(clients), "priority": 2}  # A group stops all at once.
    config = configparser.ConfigParser(interpolation=None)
    for name, options in sections.items():
        config[name] = {key: str(value).replace("%", "%%") for key, value in options.items()}
    file = home.folder("run") / "supervisor.conf"
    with file.open("w") as output:
        config.write(output)
    return file
