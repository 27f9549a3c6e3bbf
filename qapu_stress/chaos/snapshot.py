"""What a run has left in the database, and what must be true of it whatever happened."""

import json
import subprocess
from collections.abc import Iterator

import msgspec

from qapu_project.home import ROOT
from qapu_project.launcher.stack import QAPU
from qapu_stress.chaos.fleet import Fleet

Snapshot = dict[str, dict[object, object]]  # for each thing that is compared, its content by device
READ_HISTORY = "from qapu_stress.chaos import stored; stored.print_summary()"
DIGESTS = "SELECT device_id, md5(string_agg(line, ',' ORDER BY line)) FROM ({}) t(device_id, line) GROUP BY 1"
EMPTY = "'\\x80'"  # the statistics of a window that a late reading has left without a share
# Ids, times of writing and revisions depend on arrival, and are left out.
OF_METERS = {
    "rule events": "SELECT device_id, (group_name, type, time, rules)::text FROM rule_events",
    "irrigations": "SELECT i.device_id, (i.start_time, i.end_time, end_reason, s.start_time, kwh, m3)::text"
    " FROM irrigations i JOIN irrigation_spells s ON s.irrigation_id = i.id",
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


def take(fleet: Fleet) -> tuple[Snapshot, list[str]]:
    """Return what is stored, and the guarantees that it breaks."""
    command = [*QAPU, "shell", "--no-imports", "--command", READ_HISTORY]
    history = json.loads(subprocess.check_output(command, env=fleet.cluster.environment, cwd=ROOT))
    return _contents(fleet, history["digests"]), list(_broken_guarantees(fleet, history["counts"]))


def _contents(fleet: Fleet, history: Snapshot) -> Snapshot:
    sql = fleet.cluster.sql
    others = {*fleet.live, *fleet.extra}
    digests: Snapshot = history | {name: dict(sql(DIGESTS.format(query))) for name, query in OF_METERS.items()}
    snapshot: Snapshot = {}
    for name, by_device in digests.items():
        snapshot[name] = {device: digest for device, digest in by_device.items() if device not in others}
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
    for name, expected in without_faults.items():
        if not any(expected.values()):
            yield f"{name}: there is nothing to compare"
        found = with_faults[name]
        if keys := [key for key in {*expected, *found} if expected.get(key) != found.get(key)]:
            yield f"{name}: {len(keys)} differ, such as {keys[0]}"


def _broken_guarantees(fleet: Fleet, packet_counts: dict[str, int]) -> Iterator[str]:
    sql = fleet.cluster.sql
    for name, found in packet_counts.items():
        if found != fleet.packets:
            yield f"{name}: {found}, and not {fleet.packets}"
    for name, rows, expected in (
        ("run rows", "observer_pipeline_runs", fleet.packets),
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
