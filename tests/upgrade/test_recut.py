"""A release's windows are rebuilt, a few days at a time."""

import io
import json
import tarfile
from datetime import UTC, date, datetime
from itertools import islice

import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from apps.core import ticks
from apps.devices.models import Device
from apps.egress.models import Delivery, Policy
from apps.ledger import verifying
from apps.ops.retention import parquet
from apps.ops.retention.slices import Slice
from apps.pipeline.tasks import recut_windows
from apps.telemetry import history, recutting, statistics, windows
from apps.telemetry.models import DayWindow, Recut

FEBRUARY, MARCH = (datetime(2025, month, 1, tzinfo=UTC) for month in (2, 3))
IMPORT = {"start": "2025-06-29T06:00:00Z", "last": "2025-06-30T17:00:00Z"}


@pytest.fixture(autouse=True)
def released_keys(release, settings, tmp_path):
    with tarfile.open(release.backup) as backup:
        for member in backup:
            if member.isfile() and member.name.startswith("secrets/ledger/"):
                (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / member.name).write_bytes(backup.extractfile(member).read())
    settings.QAPU_SECRETS = tmp_path / "secrets"


def take_for_imported(cursor, device_id):
    """Make two days' packets look as the release left those of a file."""
    query = "UPDATE raw_data SET address = NULL WHERE device_id = %s AND device_time BETWEEN %s AND %s"
    cursor.execute(query, [device_id, *IMPORT.values()])
    cursor.execute(
        "INSERT INTO event_log (topic, event, trace_id, device_id, envelope, create_time)"
        " VALUES ('qapu.system.audit', 'ingest.imported.v1', gen_random_uuid(), %s, %s, %s)",
        [device_id, json.dumps({"data": IMPORT}), IMPORT["start"]],
    )


def sums(device_id, length):
    spans = history.of_device(Device.objects.get(pk=device_id), None)
    found, _ = history.periods_of(spans, length, "AE_DELTA", None, None, 400)
    return {each.start: each.summary.sum for each in found}


def problems(device_ids):
    return {verifying.verify(device_id, lambda _: ()).problem for device_id in device_ids} - {None}


@pytest.mark.slow
def test_windows_are_rebuilt_with_valid_ledgers_and_unknown_to_partners(release, released_db, monkeypatch):
    importer, counter = (release.pumps[name]["id"] for name in ("tripped", "serviced"))
    take_for_imported(released_db, importer)
    winter, archive = Slice(DayWindow, FEBRUARY, MARCH), io.BytesIO()
    monkeypatch.setattr(parquet, "_from_blocks", lambda *_: ())  # The release has no table of blocks.
    with transaction.atomic():
        parquet.write(winter, archive)
    call_command("migrate", verbosity=0)
    windows.close_due(timezone.now(), busy=Device.objects.none())
    Policy.objects.update(period="1d")
    Device.objects.update(project=Policy.objects.get().project)
    everyone, deliveries = list(Device.objects.values_list("pk", flat=True)), Delivery.objects.count()
    before = {device_id: sums(device_id, "1d") for device_id in (importer, counter)}
    assert problems(everyone) == set()
    assert recutting.progress().days_done == 0

    # Each tick takes one step for each device.
    monkeypatch.setattr(ticks, "process_due", lambda _, due, step, seconds: [step(each) for each in due])
    percents = []
    for progress in islice(iter(recutting.progress, None), 50):
        percents.append(progress.percent)
        recut_windows()
        assert problems([counter]) == set()
    recut_windows()
    assert percents == sorted(percents)
    assert len(set(percents)) > 5
    assert Recut.objects.count() == 0
    assert problems(everyone) == set()
    assert windows.count_due(timezone.now()) == 0
    assert Delivery.objects.count() == deliveries

    # The counter rose by 6 kWh an hour, also through its silence from February to June.
    after = sums(counter, "1d")
    assert [after[date(2025, *day)] for day in ((4, 15), (6, 30), (7, 1))] == pytest.approx([144] * 3)
    assert sums(counter, "1m")[date(2025, 5, 1)] == pytest.approx(31 * 144)
    for device_id, old in before.items():
        for length in ("1d", "1w", "1m"):
            assert sum(sums(device_id, length).values()) == pytest.approx(sum(old.values()))
    assert sums(importer, "1d")[date(2025, 6, 29)] == before[importer][date(2025, 6, 29)]
    assert sums(importer, "1d")[date(2025, 7, 2)] < before[importer][date(2025, 7, 2)]

    archived = [row for rows in parquet.load("windows_1d", archive) for row in rows]
    kept = {(day.device_id, day.start): bytes(day.statistics) for day in DayWindow.objects.filter(end_time__lt=MARCH)}
    assert {(row["device_id"], row["start"]): row["statistics"] for row in archived} == kept
    read = {day: statistics.decode(content) for (device_id, day), content in kept.items() if device_id == counter}
    assert read
    assert all(each["AE_DELTA"].sum == before[counter][day] for day, each in read.items())
