"""What a device's year of full packets takes on disk, and how fast it is read, as rows and then compacted."""

import json
import math
import os
import subprocess
import time
from datetime import date, datetime, timedelta

from django.utils import timezone

from apps.core import partitions, sql
from apps.devices.models import Device
from apps.ledger.models import Entry
from apps.ops import compaction
from apps.ops.retention.slices import RUNS_KEPT
from qapu_project.launcher.messages import say
from qapu_project.launcher.stack import QAPU
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes, readings, screens
from qapu_stress.benchmark.figures import Figures

BYTES_LIMIT = 10
COMPACT_AFTER_DAYS = 30
ROW_DAYS = COMPACT_AFTER_DAYS + 31  # Just before a month is compacted, this much is still rows.
VARIABLES = ("VRMS_R", "VRMS_S", "VRMS_T")
WARM_UP_DAYS = 2
SEASON_SHARE = 240 / 365
# A UUID v7 begins with its time, in milliseconds.
TRACE_ID = """(
    lpad(to_hex((1000 * (date_part('epoch', device_time) + random()))::int8), 12, '0')
    || right(gen_random_uuid()::text, 23)
)::uuid"""


def measure(day_count: int, figures: Figures) -> None:
    """The database is still empty, so this history cannot hide in space that other rows have left free."""
    until = partitions.MONTHS.start_of(timezone.now() - timedelta(COMPACT_AFTER_DAYS))
    start, end = until.date() - timedelta(day_count), until.date()
    count = day_count * fleet.PACKETS_A_DAY
    first, device = fleet.register(2)
    fleet.add_tariff([first, device], start)
    say(f"Storing {day_count} days of one device ...")
    _store(first, until, WARM_UP_DAYS * fleet.PACKETS_A_DAY)  # It pays for the first pages of each table and index.
    _compact()
    empty = probes.vacuumed_size()
    _store(device, until, count)
    as_rows = probes.vacuumed_size()
    from_rows = _read(device, start, end)

    say("Compacting them ...")
    _scatter([until - timedelta(days) for days in range(day_count + 3)])
    figures.add("compact_per_s", count / _compact(), digits=1)
    compacted = probes.vacuumed_size()
    from_blocks = _read(device, start, end)

    for name, (milliseconds, reply) in from_rows.items():
        figures.add(f"{name}_ms", milliseconds, digits=1)
        figures.add(f"{name}_compacted_ms", from_blocks[name][0], digits=1)
        if from_blocks[name][1] != reply:
            figures.misses.append(f"{name}: compaction changed the answer")
    row_bytes, block_bytes = ((size.rest - empty.rest) / count for size in (as_rows, compacted))
    _add_sizes(row_bytes, block_bytes, (compacted.runs - empty.runs) / count, figures, is_year=day_count >= 365)
    figures.add("fixed_mb", (compacted.fixed - empty.fixed) / 1e6, digits=1)


def _add_sizes(row_bytes: float, block_bytes: float, run_bytes: float, figures: Figures, *, is_year: bool) -> None:
    """The arguments are bytes for each packet. Less than a year is mostly fixed costs, and has no limit."""
    figures.add("row_bytes_per_value", row_bytes / readings.VALUES_A_PACKET, digits=1)
    figures.at_most(
        "compacted_bytes_per_value", block_bytes / readings.VALUES_A_PACKET, BYTES_LIMIT if is_year else math.inf
    )
    figures.add("run_bytes_per_packet", run_bytes, digits=1)
    gb_a_day = 1000 * fleet.PACKETS_A_DAY / 1e9  # for 1,000 devices, and each byte of a packet
    first_year = (365 - ROW_DAYS) * block_bytes + ROW_DAYS * row_bytes + RUNS_KEPT.days * run_bytes
    figures.add("first_year_gb", gb_a_day * first_year, digits=1)
    figures.add("further_year_gb", gb_a_day * 365 * block_bytes, digits=1)


def _store(device: Device, until: datetime, count: int) -> None:
    client.upload(probes.SERVER, list(fleet.packets([device], until, count)))
    probes.settle()


def _compact() -> float:
    """Return the seconds that it took."""
    started = time.monotonic()
    environment = os.environ | {"QAPU_COMPACT_AFTER_DAYS": str(COMPACT_AFTER_DAYS)}
    subprocess.run([*QAPU, "compact"], env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def _scatter(days: list[datetime]) -> None:
    """Give the rows the ids and the times of writing that they would have had in a fleet that posts as it measures.

    An upload numbers a device's packets in a row and writes hundreds at one moment, which would compress to nothing.
    """
    partitions.ensure([Entry], days)
    for model in compaction.MODELS:
        names = {field.attname for field in model._meta.concrete_fields}
        made = "device_time" if "device_time" in names else "claimed_time"
        # A column that holds whole seconds goes on doing so.
        written = names & {"create_time", "stream_time"}
        received = f"{made} + floor(3 * random()) * interval '1 s'"
        changes = [f"{name} = {received} + random() * ({name} - date_trunc('second', {name}))" for name in written]
        ids = names & {"id", "raw_id", "stream_id"}
        changes += (f"{name} = {name} * 1000 + (hashint8({name}) & 31)" for name in ids)
        if "trace_id" in names:
            changes.append(f"trace_id = {TRACE_ID}")
        sql.execute(f"UPDATE {model._meta.db_table} SET {', '.join(changes)}")
    sql.execute("VACUUM")
    sql.execute(f"REINDEX TABLE {Entry._meta.db_table}")  # The present month's entries have moved to their own months.


def _read(device: Device, start: date, end: date) -> dict[str, tuple[float, bytes]]:
    """A year's chart is drawn from the days' extremes, and a season's from the values."""
    sql.execute("ANALYZE")
    api = probes.log_in(f"owner-{device.pk}")
    chart = f"chart?variables={','.join(VARIABLES)}&end={end}T09:30"
    queries = {
        "year_chart": f"{chart}&start={start}T09:30",
        "season_chart": f"{chart}&start={end - SEASON_SHARE * (end - start)}T09:30",
        "year_cost": f"costs?start={start}&end={end}",
    }
    timed = {name: screens.time_request(api, f"/v1/devices/{device.pk}/{query}") for name, query in queries.items()}
    lines = [line for name in ("year_chart", "season_chart") for line in json.loads(timed[name][1])["lines"]]
    if not all(line["points"] for line in lines) or not json.loads(timed["year_cost"][1])["totals"]:
        raise RuntimeError("A chart or the cost is empty.")
    return timed
