"""Runs the fleet twice, the second time under a seeded schedule of faults, and compares what is stored."""

import argparse
import asyncio
import json
import math
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPException

import psycopg

from qapu_project.launcher.messages import LaunchError, say
from qapu_stress.chaos import snapshot
from qapu_stress.chaos.cluster import Cluster, isolate_network, one_machine, two_hosts
from qapu_stress.chaos.compaction import Compaction
from qapu_stress.chaos.faults import Faults
from qapu_stress.chaos.fleet import Fleet
from qapu_stress.chaos.history import LIMIT_SECONDS, Span
from qapu_stress.chaos.pumps import ModelPumps
from qapu_stress.chaos.webhooks import Webhooks
from qapu_stress.fake_devices import TIMEOUT_SECONDS
from qapu_stress.waiting import poll

LONGEST_BURST = 7
SCENARIOS_TIMEOUT_SECONDS = 400
CUT_OFF = "cut off a host"
UNFINISHED = """
    SELECT 1 FROM pipeline_checkpoints
    WHERE raw_id <= (SELECT max(id) FROM raw_data WHERE device_id = %s) AND device_id <> ALL(%s) LIMIT 1
"""
UNSENT = "SELECT 1 FROM outbox UNION SELECT 1 FROM commands WHERE status IN ('queued', 'sent')"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("qapu chaos", description="Prove Qapu under faults, on servers of its own.")
    parser.add_argument("--packets", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=int, default=LIMIT_SECONDS, help="seconds in which work must resume")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--fill-disk", action="store_true", help="on a small disk that is also filled up (as root)")
    where.add_argument("--hosts", action="store_true", help="on two hosts, of which one is also cut off (as root)")
    options = parser.parse_args(arguments)
    if not (1 <= options.packets <= 200_000 and 1 <= options.faults <= 1000):
        parser.error("give up to 200000 packets and 1000 faults")
    if (options.hosts or options.fill_disk) and os.geteuid():
        raise LaunchError("--hosts and --fill-disk need root, to make namespaces and to mount.")
    if options.hosts:
        isolate_network()  # Only threads that start after this share the namespace.
    devices = asyncio.new_event_loop()  # The devices run in this loop, and the faults in the main thread.
    devices.set_default_executor(ThreadPoolExecutor(16))
    threading.Thread(target=devices.run_forever, daemon=True).start()
    try:
        if problems := _compare(options, devices):
            sys.exit("\n".join(["FAILED", *problems]))
    except TimeoutError as error:
        raise LaunchError(str(error) or "a device's packet or scenario did not finish in time.") from None


def _compare(options: argparse.Namespace, devices: asyncio.AbstractEventLoop) -> list[str]:
    # The meters' history crosses from one month into the next, and both have ended.
    end = (datetime.now(UTC) - timedelta(40)).replace(day=1, hour=16, minute=0, second=0, microsecond=0)
    say("Without faults ...")
    with one_machine() as cluster:
        fleet = Fleet(cluster, options.packets, end)
        fleet.register()
        asyncio.run_coroutine_threadsafe(fleet.send_in_batches(), devices).result()
        _retry(lambda: not _pending(cluster) and not cluster.sql(UNSENT), "the last work")
        expected, problems = snapshot.take(fleet)

    say("With faults ...")
    with two_hosts() if options.hosts else one_machine(small_disk=options.fill_disk) as cluster:
        fleet = Fleet(cluster, options.packets, end)
        fleet.register()
        pumps = ModelPumps(cluster, options.faults, options.seed, options.limit)
        pumps.register()
        fleet.extra |= {pump.device_id: pump for pump in pumps.pumps}
        webhooks = Webhooks(fleet)
        webhooks.register()
        calling = asyncio.run_coroutine_threadsafe(webhooks.play(), devices)
        sending = asyncio.run_coroutine_threadsafe(fleet.send_individually(), devices)
        playing = asyncio.run_coroutine_threadsafe(pumps.play(), devices)
        compaction = Compaction(fleet)
        compaction.start()
        injected, slowest = _inject_faults(Faults(fleet, compaction, options.seed), options, pumps.bursts)
        say("Waiting for the last work, and comparing ...")
        pumps.faults_ended = webhooks.faults_ended = True
        fleet.released = math.inf
        playing.result(SCENARIOS_TIMEOUT_SECONDS)
        sending.result()
        calling.result()
        _retry(lambda: not _pending(cluster) and not cluster.sql(UNSENT), "the last work")
        asyncio.run_coroutine_threadsafe(pumps.go_offline(), devices).result()
        _retry(lambda: not _pending(cluster), "the pumps' last packets")
        problems += compaction.finish()
        asyncio.run_coroutine_threadsafe(fleet.send_stragglers(), devices).result()
        _retry(lambda: not _pending(cluster), "the stragglers")
        pumps.explain_violations()
        problems += pumps.problems()
        problems += webhooks.problems()
        found, broken = snapshot.take(fleet)
        problems += [*snapshot.differences(expected, found), *broken]

    refusals = sum((modem.refusals for modem in fleet.modems), Counter[str]())
    problems += [f"devices were answered {status}" for status in refusals.keys() - {"no answer", "503"}]
    if slowest > options.limit:
        problems.append(f"work resumed only after {slowest:.0f} s")
    commands = sum(map(fleet.commands_received, fleet.live))
    figures = {"packets": fleet.packets, "faults": injected, "refusals": refusals, "commands": commands}
    figures |= {"compactions": compaction.outcomes, "pump_events": pumps.events()}
    figures |= {"slowest_recovery_s": round(slowest, 1), "problems": problems}
    print(json.dumps(figures))
    return problems


def _inject_faults(faults: Faults, options: argparse.Namespace, bursts: list[Span]) -> tuple[Counter[str], float]:
    """Faults come in bursts while packets flow. Return how often each came, and the slowest recovery."""
    fleet = faults.fleet
    rng = random.Random(options.seed)  # The faults have their own, as the number of their tries varies.
    if options.fill_disk:
        faults.kinds["fill the disk"] = faults.fill_disk
    kinds = list(faults.kinds)
    if options.hosts:
        faults.kinds[CUT_OFF] = faults.cut_off_host
        kinds += 3 * [CUT_OFF]
    rounds = [rng.sample(kinds, len(kinds)) for _ in range(0, options.faults, len(kinds))]
    schedule = [kind for shuffled in rounds for kind in shuffled][: options.faults]
    recoveries = []
    burst_end = 0
    for number, kind in enumerate(schedule, start=1):
        starts_burst = number > burst_end
        if starts_burst:
            burst_end = min(burst_end + rng.randint(1, LONGEST_BURST), len(schedule))
        fleet.released = number / (len(schedule) + 1)
        time.sleep(rng.uniform(0.1, 0.8))
        say(f"{number:4}  {kind}")
        if starts_burst:
            bursts.append(Span(time.time()))
        _retry(faults.kinds[kind], f"a chance to {kind}")
        if kind == CUT_OFF:
            recoveries.append(_time_recovery(fleet))  # The other host must go on alone.
            fleet.cluster.reconnect_hosts()
        if number == burst_end:
            recoveries.append(_time_recovery(fleet))
            bursts[-1].end = time.time()
    return Counter(schedule), max(recoveries)


def _time_recovery(fleet: Fleet) -> float:
    """Return the seconds until a new packet is accepted, and it and all before it have finished."""
    started = time.monotonic()
    device_id = fleet.send_from_new_device()
    _retry(lambda: fleet.cluster.sql("SELECT 1 FROM raw_data WHERE device_id = %s", device_id), "a stored packet")
    _retry(lambda: not fleet.cluster.sql(UNFINISHED, device_id, fleet.poisoned), "work to resume")
    say(f"      resumed after {time.monotonic() - started:.1f} s")
    return time.monotonic() - started


def _pending(cluster: Cluster) -> int:
    return cluster.api.call("GET", "/v1/pipeline/status")["pending"]


def _retry(succeeds: Callable[[], object], what: str) -> None:
    """Poll, while a server may be down."""

    def attempt() -> object:
        with suppress(psycopg.Error, OSError, HTTPException, json.JSONDecodeError):
            return succeeds()
        return False

    poll(attempt, what, TIMEOUT_SECONDS, interval=0.25)
