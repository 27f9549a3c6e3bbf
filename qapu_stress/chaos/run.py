"""Plays the fleet twice, the second time under a seeded schedule of faults, and compares."""

import argparse
import json
import math
import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPException

import psycopg

from apps.devices import serials
from qapu_project.launcher.messages import LaunchError, say
from qapu_project.launcher.up import stop_on_signals
from qapu_stress.chaos import record, site
from qapu_stress.chaos.faults import Faults
from qapu_stress.chaos.fleet import PATIENCE_SECONDS, Fleet
from qapu_stress.chaos.history import Span
from qapu_stress.chaos.judge import RECOVERY_SECONDS
from qapu_stress.chaos.pumps import Pumps
from qapu_stress.chaos.site import Site

LONGEST_BURST = 7
BEHIND = "SELECT 1 FROM pipeline_checkpoints WHERE raw_id <= %s AND device_id <> ALL(%s) LIMIT 1"


def main(options: list[str]) -> None:
    parser = argparse.ArgumentParser("qapu chaos", description="Prove Qapu under faults, on servers of its own.")
    parser.add_argument("--packets", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=28)
    parser.add_argument("--seed", type=int, default=1)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--fill-disk", action="store_true", help="on a small disk that is also filled up (as root)")
    where.add_argument("--hosts", action="store_true", help="on two hosts, of which one is also cut off (as root)")
    given = parser.parse_args(options)
    if not (1 <= given.packets <= 200_000 and 1 <= given.faults <= 1000):
        parser.error("give up to 200000 packets and 1000 faults")
    if (given.hosts or given.fill_disk) and os.geteuid():
        raise LaunchError("--hosts and --fill-disk need root, to make namespaces and to mount.")
    if given.hosts:
        site.leave_the_network()
    stop_on_signals()
    if problems := _compare(given):
        sys.exit("\n".join(["FAILED", *problems]))


def _compare(given: argparse.Namespace) -> list[str]:
    end = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(40)  # its month has ended
    say("Without faults ...")
    with (
        site.one_machine(small_disk=False) as calm_site,
        _playing(calm_site, given.packets, end, in_batches=True) as fleet,
    ):
        _finish(calm_site, fleet)
        calm, problems = record.read(calm_site, fleet), list(record.broken_promises(calm_site, fleet))
    say("With faults ...")
    with (
        site.two_hosts() if given.hosts else site.one_machine(given.fill_disk) as stormy,
        _playing(stormy, given.packets, end) as fleet,
    ):
        faults = Faults(stormy, fleet, random.Random(given.seed))
        if given.fill_disk:
            faults.kinds["fill the disk"] = faults.fill_disk
        pumps = Pumps(stormy, given.faults, given.seed)
        pumps.register()
        with pumps.playing():
            done, recoveries = _storm(stormy, faults, given.faults, pumps.bursts)
            pumps.faults_ended.set()
            say("Waiting for the last work, and comparing ...")
            fleet.released = 2
            pumps.wait_for_stories()
            _finish(stormy, fleet)
        _until(lambda: not stormy.api("/v1/pipeline/status")["pending"], "the pumps' last packets")
        for pump in pumps.pumps:
            fleet.model_pumps[pump.device_id] = pump.accepted_packets
            fleet.refusals += pump.refusals
        pumps.explain_violations()
        problems += pumps.problems()
        problems += record.differences(calm, record.read(stormy, fleet))
        problems += record.broken_promises(stormy, fleet)
    problems += [f"devices were answered {status}" for status in fleet.refusals.keys() - {"no answer", "503"}]
    figures = {"packets": fleet.packets, "faults": done, "refusals": fleet.refusals, "commands": fleet.commands.total()}
    figures["pump_events"] = pumps.events()
    print(json.dumps(figures | {"slowest_recovery_s": round(max(recoveries), 1), "problems": problems}))
    return problems + [f"work resumed only after {max(recoveries):.0f} s"] * (max(recoveries) > RECOVERY_SECONDS)


@contextmanager
def _playing(where: Site, packets: int, end: datetime, in_batches: bool = False) -> Iterator[Fleet]:
    fleet = Fleet(packets, end, where.doors, where.network, int(where.environment["QAPU_DEVICE_PORT"]))
    where.log_in()
    fleet.register(where.api)
    try:
        fleet.start(in_batches)
        yield fleet
    finally:
        fleet.stop.set()


def _storm(where: Site, faults: Faults, count: int, bursts: list[Span]) -> tuple[Counter[str], list[float]]:
    """Faults come in bursts, each while packets flow. After a burst, the time until work has resumed is taken."""
    chance, kinds = faults.chance, [*faults.kinds, *["cut off a host"] * 3 * bool(where.links)]
    schedule = [kind for _ in range(0, count, len(kinds)) for kind in chance.sample(kinds, len(kinds))][:count]
    recoveries, left = [], chance.randint(1, LONGEST_BURST)
    faults.arm_poison()
    for number, kind in enumerate(schedule, start=1):
        faults.fleet.released = number / (count + 1)
        time.sleep(chance.uniform(0.1, 0.8))
        say(f"{number:4}  {kind}")
        if not bursts or bursts[-1].end < math.inf:
            bursts.append(Span(time.time()))
        if kind in faults.kinds:
            _until(faults.kinds[kind], f"a chance to {kind}")
        else:  # the other host must carry on while this one is away
            link = where.cut_off(chance)
            recoveries.append(_recovery(where, faults))
            where.reconnect(link)
        if not (left := left - 1) or number == count:
            recoveries.append(_recovery(where, faults))
            bursts[-1].end = time.time()
            left = chance.randint(1, LONGEST_BURST)
    return Counter(schedule), recoveries


def _recovery(where: Site, faults: Faults) -> float:
    """Until a new packet is accepted, and it and all before it have finished."""
    started, probe = time.monotonic(), serials.from_number(2**34 + len(faults.fleet.probes))
    faults.fleet.probes.append(probe)
    faults.fleet.send(json.dumps({"Info": {"ID": probe}}).encode())
    ((newest,),) = _until(
        lambda: where.sql("SELECT id FROM raw_data WHERE device_id = %s", probe), "a packet to be stored"
    )
    _until(lambda: not where.sql(BEHIND, newest, faults.fleet.poisoned), "work to resume")
    say(f"      resumed after {time.monotonic() - started:.1f} s")
    return time.monotonic() - started


def _finish(where: Site, fleet: Fleet) -> None:
    fleet.released = 2
    for sender in fleet.senders:
        sender.join()
    waiting = "SELECT 1 FROM outbox UNION SELECT 1 FROM commands WHERE status IN ('queued', 'sent')"
    _until(lambda: not where.api("/v1/pipeline/status")["pending"] and not where.sql(waiting), "the last work")


def _until(is_done: Callable[[], object], what: str) -> list:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(psycopg.Error, OSError, HTTPException):
            if result := is_done():
                return result  # type: ignore[return-value]
        time.sleep(0.25)
    raise LaunchError(f"waited {PATIENCE_SECONDS} s in vain for {what}.")
