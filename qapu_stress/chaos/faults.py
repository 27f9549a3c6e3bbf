"""The faults. Each returns when it has ended, says whether it found something to harm, and mends nothing."""

import json
import os
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import psycopg
import redis

from apps.devices import serials
from qapu_project import queues
from qapu_stress.chaos.fleet import Fleet
from qapu_stress.chaos.site import Site

POISON = 66.666  # within the range of AT, or it would never reach the table
GATE = 666
TRAP = f"""
    CREATE FUNCTION poison() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_advisory_xact_lock_shared({GATE}); RETURN NEW; END';
    CREATE TRIGGER poison BEFORE INSERT ON measurements_environment FOR EACH ROW WHEN (NEW.at = {POISON})
    EXECUTE FUNCTION poison()
"""
AT_THE_GATE = f"""
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {GATE} AND NOT granted
"""


class Faults:
    def __init__(self, site: Site, fleet: Fleet, chance: random.Random) -> None:
        self.site, self.fleet, self.chance = site, fleet, chance
        self.kinds: dict[str, Callable[[], bool]] = {
            **{
                f"kill {name}": self._killer(name)
                for name in ("pipeline", "decisions", "deliveries", "ticks", "web", "beat", "sender")
            },
            "kill a worker's children": self._killer("pipeline", with_parent=False),
            "crash PostgreSQL": self._killer("postgres"),
            "restart Redis": self._killer("redis"),
            "wipe Redis": self.wipe_redis,
            "freeze Redis": self.freeze_redis,
            "deliver twice": self.deliver_twice,
            "poison": self.poison,
        }

    def _killer(self, name: str, with_parent: bool = True) -> Callable[[], bool]:
        def kill() -> bool:
            killed = False
            with suppress(psutil.Error):
                if pid := self.site.pid(name, self.chance):
                    for process in [psutil.Process(pid)] * with_parent + psutil.Process(pid).children(recursive=True):
                        with suppress(psutil.Error):
                            process.kill()
                            killed = True
            return killed

        return kill

    @contextmanager
    def _redis(self) -> Iterator[redis.Redis]:
        with suppress(redis.RedisError), redis.Redis.from_url(self.site.home.redis_url, socket_timeout=2) as client:
            yield client

    def wipe_redis(self) -> bool:
        with self._redis() as client:
            return bool(client.flushall())
        return False

    def freeze_redis(self) -> bool:
        seconds = self.chance.uniform(1, 6)
        with suppress(ProcessLookupError):
            if pid := self.site.pid("redis", self.chance):
                os.kill(pid, signal.SIGSTOP)
                try:
                    time.sleep(seconds)
                finally:
                    os.kill(pid, signal.SIGCONT)
                return True
        return False

    def deliver_twice(self) -> bool:
        """For two seconds, every message is sent again as it is published."""
        doubled, deadline = set(), time.monotonic() + 2
        with self._redis() as client, client.monitor() as monitor:
            while time.monotonic() < deadline:
                verb, _, rest = monitor.next_command()["command"].partition(" ")
                queue, _, message = rest.partition(" ")
                if verb == "LPUSH" and queue in queues.ALL and message not in doubled:
                    doubled.add(message)
                    client.lpush(queue, message)
        return bool(doubled)

    def poison(self) -> bool:
        """A packet, of a device of its own, that kills whichever worker stores it."""
        self.fleet.poisoned.append(serials.from_number(2**33 + len(self.fleet.poisoned)))
        packet = {
            "Info": {"ID": self.fleet.poisoned[-1], "TimeStamp": datetime.now(UTC).isoformat()},
            "Payload": {"AT": POISON},
        }
        self.fleet.send(json.dumps(packet).encode())
        return True  # at the end it must be a dead letter

    def arm_poison(self) -> None:
        """Qapu has no hook for this. A trigger holds the worker up, and this thread kills whoever it holds."""
        self.site.sql(TRAP)

        def guard() -> None:
            while not self.fleet.stop.wait(0.05):
                with suppress(psycopg.Error), self.site.connect() as gate:
                    gate.execute("SELECT pg_advisory_lock(%s)", [GATE])
                    while not self.fleet.stop.wait(0.1):
                        for (name,) in gate.execute(AT_THE_GATE).fetchall():
                            self.site.kill_own(int(name.split()[-1]))

        threading.Thread(target=guard).start()

    def fill_disk(self) -> bool:
        ballast = Path(self.site.home.path, "ballast")
        with ballast.open("wb", buffering=0) as file:
            deadline = time.monotonic() + self.chance.uniform(5, 15)
            while time.monotonic() < deadline:  # again and again, as the servers free some
                with suppress(OSError):
                    disk = os.statvfs(ballast)
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, disk.f_bavail * disk.f_frsize)
                time.sleep(0.02)
        ballast.unlink()
        return True
