"""The faults. Each returns when it has ended, says whether it found something to harm, and repairs nothing."""

import os
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psutil
import psycopg
import redis

from qapu_project import queues
from qapu_stress.chaos import timing
from qapu_stress.chaos.compaction import Compaction
from qapu_stress.chaos.fleet import Fleet

KILLED_AT_WORK = ("pipeline", "decisions", "deliveries", "ticks", "web", "sender")
WAITING_FOR_A_TICK = "SELECT id FROM irrigation_backlog LIMIT 100"  # Beat holds no work itself, but this needs it.
IN_THE_CHAIN = """
    SELECT raw_id FROM pipeline_checkpoints c LEFT JOIN pipeline_batches b ON b.id = c.batch_id
    WHERE b.state IS DISTINCT FROM 'parked' ORDER BY raw_id DESC LIMIT 100
"""
POISON = 66.666  # It is within the range of AT, or it would never reach the table.
POISON_LOCK = 666
POISON_TRIGGER = f"""
    CREATE FUNCTION poison() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_advisory_xact_lock_shared({POISON_LOCK}); RETURN NEW; END';
    CREATE TRIGGER poison BEFORE INSERT ON measurements_environment FOR EACH ROW WHEN (NEW.at = {POISON})
    EXECUTE FUNCTION poison()
"""
POISONED_WORKERS = f"""
    SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {POISON_LOCK} AND NOT granted
"""


class Faults:
    def __init__(self, fleet: Fleet, compaction: Compaction, seed: int) -> None:
        self.fleet = fleet
        self.cluster = fleet.cluster
        self.rng = random.Random(seed)
        self.kinds: dict[str, Callable[[], bool]] = {
            **{f"kill {name}": partial(self.kill_at_work, name) for name in KILLED_AT_WORK},
            "kill a worker's children": partial(self.kill_at_work, "pipeline", only_children=True),
            "kill beat": partial(timing.while_waiting, self.cluster, WAITING_FOR_A_TICK, partial(self.kill, "beat")),
            "kill compaction": compaction.kill,
            "crash PostgreSQL": self.crash_postgres,
            "restart Redis": partial(timing.while_waiting, self.cluster, IN_THE_CHAIN, partial(self.kill, "redis")),
            "wipe Redis": partial(timing.while_waiting, self.cluster, IN_THE_CHAIN, self.wipe_redis),
            "freeze Redis": self.freeze_redis,
            "deliver twice": self.deliver_twice,
            "poison": self.poison,
        }
        self.cluster.sql(POISON_TRIGGER)
        threading.Thread(target=self._kill_poisoned_workers, daemon=True).start()

    def kill(self, name: str) -> bool:
        return timing.kill(timing.family(self.cluster.pid(name, self.rng)))

    def kill_at_work(self, name: str, *, only_children: bool = False) -> bool:
        family = timing.family(self.cluster.pid(name, self.rng))
        victims = family[1:] if only_children else family
        return timing.while_at_work(self.cluster, victims, partial(timing.kill, victims))

    def crash_postgres(self) -> bool:
        return timing.while_at_work(
            self.cluster, psutil.Process().children(recursive=True), partial(self.kill, "postgres")
        )

    def cut_off_host(self) -> bool:
        link, host = self.rng.choice(list(self.cluster.links.items()))
        workers = timing.family(host.pid("pipeline"))
        return timing.while_at_work(self.cluster, workers, partial(self.cluster.cut_off, link))

    @contextmanager
    def _redis(self) -> Iterator[redis.Redis]:
        with suppress(redis.RedisError), redis.Redis.from_url(self.cluster.home.redis_url, socket_timeout=2) as client:
            yield client

    def wipe_redis(self) -> bool:
        with self._redis() as client:
            return bool(client.flushall())
        return False

    def freeze_redis(self) -> bool:
        if not (pid := self.cluster.pid("redis", self.rng)):
            return False

        def freeze() -> bool:
            os.kill(pid, signal.SIGSTOP)
            return True

        try:
            if has_harmed := timing.while_waiting(self.cluster, IN_THE_CHAIN, freeze):
                time.sleep(self.rng.uniform(1, 6))
            return has_harmed
        finally:
            os.kill(pid, signal.SIGCONT)

    def deliver_twice(self) -> bool:
        """For two seconds, send every message again as it is published. A chain's must be among them."""
        doubled: dict[str, str] = {}
        deadline = time.monotonic() + 2
        with self._redis() as client, client.monitor() as monitor:
            while time.monotonic() < deadline:
                verb, _, rest = monitor.next_command()["command"].partition(" ")
                queue, _, message = rest.partition(" ")
                if verb == "LPUSH" and queue in queues.ALL and message not in doubled:
                    doubled[message] = queue
                    client.lpush(queue, message)
        return not set(queues.PIPELINE).isdisjoint(doubled.values())

    def poison(self) -> bool:
        """Send a packet that kills whichever worker stores it. It must end as a dead letter."""
        self.fleet.poisoned.append(self.fleet.send_from_new_device(AT=POISON))
        return True

    def _kill_poisoned_workers(self) -> None:
        """Qapu has no hook for this. A trigger makes the worker wait for a lock that this thread holds."""
        while True:
            time.sleep(0.05)
            with suppress(psycopg.Error), self.cluster.connect() as connection:
                connection.execute("SELECT pg_advisory_lock(%s)", [POISON_LOCK])
                while True:
                    time.sleep(0.1)
                    for (name,) in connection.execute(POISONED_WORKERS).fetchall():
                        with suppress(psutil.Error):
                            worker = psutil.Process(int(name.split()[-1]))
                            if psutil.Process() in worker.parents():
                                worker.kill()

    def fill_disk(self) -> bool:
        """It counts if packets came to be stored meanwhile."""
        tries_before = self.fleet.tries
        filler = self.cluster.home.path / "filler"
        deadline = time.monotonic() + self.rng.uniform(5, 15)
        with filler.open("wb", buffering=0) as file:
            while time.monotonic() < deadline:  # The servers keep freeing some space.
                with suppress(OSError):
                    disk = os.statvfs(filler)
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, disk.f_bavail * disk.f_frsize)
                time.sleep(0.02)
        filler.unlink()
        return self.fleet.tries > tries_before
