"""Runs `qapu compact` again and again while the meters send their old packets, and kills it when asked."""

import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import psycopg

from qapu_project.home import ROOT
from qapu_project.launcher.stack import QAPU
from qapu_stress.chaos import timing
from qapu_stress.chaos.fleet import Fleet

DISK_FULL = "No space left"


class Compaction:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.cluster = fleet.cluster
        self.outcomes = Counter[str]()
        self.failures: list[str] = []
        self._pid = 0
        self._is_wanted = threading.Event()
        self._faults_ended = False
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def kill(self) -> bool:
        """Kill it while it has replaced rows by a block, and not committed. An idle one is first given work."""
        if not self._pid:
            self.fleet.send_from_new_device(self.fleet.end, VRMS=[230] * 3)
            self._is_wanted.set()
        family = timing.family(self._pid)
        return timing.while_at_work(self.cluster, family, partial(timing.kill, family))

    def finish(self) -> Iterator[str]:
        """Compact what is left, when no packet is on its way, and yield all that went wrong."""
        self._faults_ended = True
        self._is_wanted.set()
        self._thread.join()
        self._run()
        yield from self.failures
        for table in ("raw_data", "streams", "measurements_voltage", "synthesis_energy", "ledger_transactions"):
            if self.cluster.sql(f"SELECT 1 FROM {table} WHERE device_time <= %s LIMIT 1", self.fleet.end):
                yield f"compaction left old rows in {table}"

    def _repeat(self) -> None:
        """It rests for as long as it has worked, to leave the cores to the rest."""
        while not self._faults_ended:
            started = time.monotonic()
            self._run()
            self._is_wanted.clear()
            if not self._faults_ended:
                self._is_wanted.wait(max(time.monotonic() - started, 1))

    def _run(self) -> None:
        environment = self.cluster.environment | {"QAPU_COMPACT_AFTER_DAYS": "1"}
        outcome = "cut short by another fault"
        with suppress(psycopg.OperationalError), self.cluster.connect() as witness:
            command = [*QAPU, "compact"]
            with subprocess.Popen(
                command, env=environment, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            ) as process:
                self._pid = process.pid
                _, errors = process.communicate()
                self._pid = 0
            if process.returncode <= 0:
                outcome = "killed" if process.returncode else "finished"
            elif DISK_FULL not in errors:
                witness.execute("SELECT 1")  # This raises if PostgreSQL has crashed meanwhile, which excuses it.
                outcome = "failed"
                self.failures.append(f"compaction failed: {errors[-500:]}")
        self.outcomes[outcome] += 1
