"""What a run has left in the database, and what must be true of it whatever happened."""

import subprocess
from collections.abc import Iterator
from typing import Any

import msgspec

from qapu_project.home import ROOT
from qapu_project.launcher.stack import QAPU
from qapu_stress.chaos.fleet import Fleet
from qapu_stress.chaos.site import Site

Record = dict[str, dict[Any, Any]]  # for each thing that is compared, its content by device
VALUE_TABLES = "SELECT relname::text FROM pg_class WHERE relkind = 'p' AND relname ~ '^(measurements|synthesis)'"
BY_DEVICE = "SELECT device_id, md5(string_agg(line, ',' ORDER BY line)) FROM ({}) t(device_id, line) GROUP BY 1"
EMPTY = "'\\x80'"  # a window that a late reading has left without a share
# Ids, times of writing, revisions and the ledger's order depend on arrival, and are left out.
PAST = {
    "rule events": "SELECT device_id, (group_name, type, time, rules)::text FROM rule_events",
    "the ledger's content": "SELECT DISTINCT ON (device_id, kind = 'day', subject) device_id,"
    " (device_time, digest)::text FROM ledger_transactions ORDER BY device_id, kind = 'day', subject, sequence DESC",
}
PRESENT = {  # the pumps' times are those of each run
    "the pumps' energy": "SELECT device_id, array_agg(ae_delta ORDER BY device_time) FROM synthesis_energy",
    "the pumps' rule events": "SELECT device_id, array_agg(type ORDER BY id) FROM rule_events",
    "alarms": "SELECT device_id, ARRAY[count(*), count(reset_time)] FROM alarms",
    "notices": "SELECT device_id, count(*) FILTER (WHERE key LIKE 'alarm%%' AND key LIKE '%%inbox') FROM notices",
    "command steps": "SELECT device_id, count(*) FILTER (WHERE channel = 'command') FROM action_runs r"
    " JOIN alarms a ON a.id = r.alarm_id",
}


def read(site: Site, fleet: Fleet) -> Record:
    pumps, others = list(fleet.pumps), {*fleet.pumps, *fleet.poisoned, *fleet.probes, *fleet.model_pumps}
    queries = PAST | {
        table: f"SELECT device_id, (to_jsonb(own) - 'stream_id' - 'create_time')::text FROM {table} own"
        for (table,) in site.sql(VALUE_TABLES)
    }
    record = {
        name: {device: digest for device, digest in site.sql(BY_DEVICE.format(query)) if device not in others}
        for name, query in queries.items()
    }
    packed = {
        **{
            table: f"SELECT device_id, start, statistics FROM {table} WHERE statistics IS DISTINCT FROM {EMPTY}"
            for table in ("windows_1d", "windows_1w", "windows_1m")
        },
        "latest values": "SELECT device_id, 0, content FROM latest_values",
    }
    for name, query in packed.items():
        rows = (row for row in site.sql(query) if row[0] not in others)
        record[name] = {(device, start): content and msgspec.msgpack.decode(content) for device, start, content in rows}
    return record | {
        name: dict(site.sql(f"{query} WHERE device_id = ANY(%s) GROUP BY 1", pumps)) for name, query in PRESENT.items()
    }


def differences(calm: Record, stormy: Record) -> Iterator[str]:
    for name in (
        *PAST,
        *PRESENT,
        "measurements_voltage",
        "measurements_power",
        "synthesis_energy",
        "windows_1m",
        "latest values",
    ):
        if not any(calm[name].values()):
            yield f"{name}: there is nothing to compare"
    for name, expected in calm.items():
        if keys := [key for key in {*expected, *stormy[name]} if expected.get(key) != stormy[name].get(key)]:
            yield f"{name}: {len(keys)} differ, such as {keys[0]}"


def broken_promises(site: Site, fleet: Fleet) -> Iterator[str]:
    counts = {
        "packets stored": ("SELECT count(*) FROM raw_data", fleet.packets),
        "run rows": ("SELECT count(*) FROM observer_pipeline_runs", fleet.packets),
        "packets with a run": (
            "SELECT count(*) FROM raw_data r JOIN observer_pipeline_runs p ON p.trace_id = r.trace_id::text",
            fleet.packets,
        ),
        "poison that was given up": ("SELECT count(*) FROM dead_letters", len(fleet.poisoned)),
        "restarts sent twice": ("SELECT count(*) FROM commands WHERE command_id = 'restart' AND sends > 1", 0),
    }
    for name, (query, expected) in counts.items():
        if (found := site.sql(query)[0][0]) != expected:
            yield f"{name}: {found}, and not {expected}"
    if dead := site.sql(
        "SELECT queue, error_message FROM dead_letters WHERE device_id <> ALL(%s) OR device_id IS NULL", fleet.poisoned
    ):
        yield f"dead letters: {len(dead)}, such as {dead[0]}"
    if not fleet.commands:
        yield "no pump got a command"
    sent = "SELECT device_id, count(*) FILTER (WHERE status = 'acked'), sum(sends) FROM commands"
    for device_id, acked, sends in site.sql(f"{sent} WHERE device_id = ANY(%s) GROUP BY 1", list(fleet.pumps)):
        if not acked <= fleet.commands[device_id] <= sends:
            yield f"{device_id} got {fleet.commands[device_id]} commands, of {sends} sent and {acked} acknowledged"
    verified = subprocess.run([*QAPU, "verify_ledger"], env=site.environment, cwd=ROOT, capture_output=True, text=True)
    if verified.returncode:
        yield f"the ledger: {verified.stdout[:300]} {verified.stderr[-300:]}"
