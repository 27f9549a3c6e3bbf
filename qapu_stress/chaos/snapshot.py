"""What a run has left in the database, and what must be true of it whatever happened."""

import subprocess
from collections.abc import Iterator

import msgspec

from qapu_project.home import ROOT
from qapu_project.launcher.stack import QAPU
from qapu_stress.chaos.fleet import Fleet

Snapshot = dict[str, dict[object, object]]  # for each thing that is compared, its content by device
VALUE_TABLES = "SELECT relname::text FROM pg_class WHERE relkind = 'p' AND relname ~ '^(measurements|synthesis)'"
DIGESTS = "SELECT device_id, md5(string_agg(line, ',' ORDER BY line)) FROM ({}) t(device_id, line) GROUP BY 1"
EMPTY = "'\\x80'"  # the statistics of a window that a late reading has left without a share
# Ids, times of writing, revisions and the ledger's order depend on arrival, and are left out.
OF_METERS = {
    "rule events": "SELECT device_id, (group_name, type, time, rules)::text FROM rule_events",
    "irrigations": "SELECT i.device_id, (i.start_time, i.end_time, end_reason, s.start_time, kwh, m3)::text"
    " FROM irrigations i JOIN irrigation_spells s ON s.irrigation_id = i.id",
    "the ledger's content": "SELECT DISTINCT ON (device_id, kind = 'day', subject) device_id,"
    " (device_time, digest)::text FROM ledger_transactions ORDER BY device_id, kind = 'day', subject, sequence DESC",
}
PACKED = {"latest values": "SELECT device_id, 0, content FROM latest_values"} | {
    table: f"SELECT device_id, start, statistics FROM {table} WHERE statistics IS DISTINCT FROM {EMPTY}"
    for table in ("windows_1d", "windows_1w", "windows_1m")
}
OF_LIVE_DEVICES = {  # Their times differ from run to run, and are left out.
    "the live energy": "SELECT device_id, array_agg(ae_delta ORDER BY device_time) FROM synthesis_energy",
    "the live rule events": "SELECT device_id, array_agg(type ORDER BY id) FROM rule_events",
    "alarms": "SELECT device_id, ARRAY[count(*), count(reset_time)] FROM alarms",
    "notices": "SELECT device_id, count(*) FILTER (WHERE key LIKE 'alarm%%' AND key LIKE '%%inbox') FROM notices",
    "command steps": "SELECT device_id, count(*) FILTER (WHERE channel = 'command') FROM action_runs r"
    " JOIN alarms a ON a.id = r.alarm_id",
}
NEVER_EMPTY = ["measurements_voltage", "measurements_power", "synthesis_energy", *OF_METERS, *PACKED, *OF_LIVE_DEVICES]


def take(fleet: Fleet) -> Snapshot:
    sql = fleet.cluster.sql
    others = {*fleet.live, *fleet.extra}
    values = {
        table: f"SELECT device_id, (to_jsonb(own) - 'stream_id' - 'create_time')::text FROM {table} own"
        for (table,) in sql(VALUE_TABLES)
    }
    snapshot: Snapshot = {}
    for name, query in (OF_METERS | values).items():
        snapshot[name] = {device: digest for device, digest in sql(DIGESTS.format(query)) if device not in others}
    for name, query in PACKED.items():
        snapshot[name] = {
            (device, start): msgspec.msgpack.decode(content) if content else None
            for device, start, content in sql(query)
            if device not in others
        }
    for name, query in OF_LIVE_DEVICES.items():
        snapshot[name] = dict(sql(f"{query} WHERE device_id = ANY(%s) GROUP BY 1", list(fleet.live)))
    return snapshot


def differences(without_faults: Snapshot, with_faults: Snapshot) -> Iterator[str]:
    for name in NEVER_EMPTY:
        if not any(without_faults[name].values()):
            yield f"{name}: there is nothing to compare"
    for name, expected in without_faults.items():
        found = with_faults[name]
        if keys := [key for key in {*expected, *found} if expected.get(key) != found.get(key)]:
            yield f"{name}: {len(keys)} differ, such as {keys[0]}"


def broken_guarantees(fleet: Fleet) -> Iterator[str]:
    sql = fleet.cluster.sql
    for name, rows, expected in (
        ("packets stored", "raw_data", fleet.packets),
        ("run rows", "observer_pipeline_runs", fleet.packets),
        (
            "packets with a run",
            "raw_data r JOIN observer_pipeline_runs p ON p.trace_id = r.trace_id::text",
            fleet.packets,
        ),
        ("poison that was given up", "dead_letters", len(fleet.poisoned)),
        ("restarts sent twice", "commands WHERE command_id = 'restart' AND sends > 1", 0),
    ):
        if (found := sql(f"SELECT count(*) FROM {rows}")[0][0]) != expected:
            yield f"{name}: {found}, and not {expected}"
    unexpected = "SELECT queue, error_message FROM dead_letters WHERE device_id <> ALL(%s) OR device_id IS NULL"
    if dead_letters := sql(unexpected, fleet.poisoned):
        yield f"dead letters: {len(dead_letters)}, such as {dead_letters[0]}"
    if not any(map(fleet.commands_received, fleet.live)):
        yield "no live device got a command"
    sent = "SELECT device_id, count(*) FILTER (WHERE status = 'acked'), sum(sends) FROM commands"
    for device_id, acked, sends in sql(f"{sent} WHERE device_id = ANY(%s) GROUP BY 1", list(fleet.live)):
        if not acked <= (received := fleet.commands_received(device_id)) <= sends:
            yield f"{device_id} got {received} commands, of {sends} sent and {acked} acknowledged"
    environment = fleet.cluster.environment
    verified = subprocess.run([*QAPU, "verify_ledger"], env=environment, cwd=ROOT, capture_output=True, text=True)
    if verified.returncode:
        yield f"the ledger: {verified.stdout[:300]} {verified.stderr[-300:]}"
