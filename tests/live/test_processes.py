"""The processes as forks of supervisord, and on their own."""

import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from qapu_project.home import ROOT
from tests.support.live import ago, wait_for
from tests.support.packets import new_id, packet


def test_the_python_processes_share_most_of_their_memory(live):
    """If each loaded Qapu for itself, their proportional sizes would add up to over half of their resident sizes."""
    daemon = psutil.Process(live.stack.supervisor.daemon.pid)
    sizes = []
    for process in (daemon, *daemon.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            if process.exe() == daemon.exe():
                sizes.append(process.memory_full_info())
    assert sum(size.pss for size in sizes) < sum(size.rss for size in sizes) / 3


def test_a_killed_worker_takes_its_children_with_it_and_is_restarted(live):
    device = new_id()
    live.send(packet(device, ago(1), AT=1))
    live.settle()
    worker = psutil.Process(live.stack.supervisor.pid("pipeline"))
    children = worker.children()
    assert children
    worker.kill()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    live.send(packet(device, ago(0), AT=2))
    live.settle()
    assert live.series(device, "AT") == [1, 2]


@pytest.mark.slow
def test_a_worker_that_is_started_on_its_own_loads_all_that_it_needs(live):
    device = new_id()
    command = [sys.executable, "-m", "celery", "-A", "qapu_project", "worker"]
    live.stack.supervisor.stop("pipeline")
    with subprocess.Popen(command, env=live.stack.environment, cwd=ROOT) as worker:
        try:
            live.send(packet(device, ago(0), AT=1))
            live.settle()
        finally:
            worker.terminate()
            live.stack.supervisor.start("pipeline")
    assert live.series(device, "AT") == [1]
