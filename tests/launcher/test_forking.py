import json
import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from qapu_project.home import ROOT
from qapu_project.launcher import folders
from qapu_project.launcher.messages import LaunchError
from qapu_project.launcher.supervision import Process, supervised
from tests.support.live import environment, wait_for

PROGRAM = [sys.executable, "-m", "tests.support.forked"]


@pytest.fixture(scope="module")
def forked():
    """What two programs logged in their first two lives, and what their supervisord had open."""
    processes = [Process("crash", ["nice", "-n", "3", *PROGRAM, "crash"]), Process("refuse", [*PROGRAM, "refuse"])]
    with folders.scratch_home() as home:
        folders.prepare_sockets(home)
        with supervised(home, processes, environment()) as supervisor:
            daemon = psutil.Process(supervisor.daemon.pid)
            files = [file.path for file in daemon.open_files() if not file.path.endswith(".log")]
            state = SimpleNamespace(threads=daemon.num_threads(), files=files, connections=daemon.net_connections())
            logs = [supervisor.log(process.name) for process in processes]
            for process in processes:
                supervisor.start(process.name)
            wait_for(lambda: all(log.read_text().count("exit handlers ran") > 1 for log in logs), seconds=60)
        state.crash, state.refuse = (log.read_text() for log in logs)
        state.supervisor = supervisor.log("supervisor").read_text()
    return state


def test_a_process_starts_with_qapu_loaded_and_with_its_own_arguments_priority_and_signals(forked):
    (report, *_) = (json.loads(line) for line in forked.crash.splitlines() if line.startswith("{"))
    niceness = min(os.nice(0) + 3, 19)
    assert report == {"arguments": ["crash"], "has_qapu": True, "niceness": niceness, "dies_of_sigterm": True}


def test_a_process_that_fails_logs_the_reason_and_is_restarted(forked):
    assert forked.crash.count("OSError: a crash\n") > 1
    assert forked.refuse.count("a refusal\n") > 1
    assert "exited: crash (exit status 1;" in forked.supervisor
    assert "exited: refuse (exit status 1;" in forked.supervisor


def test_a_process_logs_as_json_and_hides_secrets(forked):
    assert '"logger": "apps", "message": "Bearer ***"' in forked.refuse


def test_loading_qapu_leaves_no_thread_file_or_connection_for_a_fork_to_break(forked):
    assert forked.threads == 1
    assert forked.files == []
    assert forked.connections == []


def test_a_failure_to_load_qapu_is_explained():
    with folders.scratch_home() as home:
        folders.prepare_sockets(home)
        processes = [Process("refuse", [*PROGRAM, "refuse"])]
        starting = supervised(home, processes, environment(QAPU_LANES="0"))
        with pytest.raises(LaunchError, match="QAPU_LANES=0 cannot be used"), starting:
            pass


def test_the_launcher_keeps_no_large_library_in_memory():
    code = "import sys, qapu_project.launcher.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"celery", "django.db", "psycopg", "rattler", "redis"} & set(loaded) == set()
