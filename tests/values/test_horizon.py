"""A change of time zone after a purge."""

from datetime import UTC, datetime, timedelta

import pytest

from apps.telemetry import recutting
from qapu_project.settings import storage
from tests.values.test_shares import is_verified

FIRST = datetime(2026, 5, 30, tzinfo=UTC)  # May will be purged.
CHANGES = [("Europe/Istanbul", "UTC"), ("UTC", "Europe/Istanbul"), ("Europe/Istanbul", "Asia/Tokyo")]


def test_no_hour_is_lost_or_counted_twice(qapu, settings, tmp_path):
    settings.STORAGES = settings.STORAGES | {"archive": storage(str(tmp_path))}
    settings.QAPU_KEEP_VALUES_DAYS = 31
    meters = [qapu.add_device(time_zone=old) for old, _ in CHANGES]
    for meter in meters:
        meter.upload([(FIRST + timedelta(hours=2 * index), {"AE_TOT": 10, "RA": 1}) for index in range(70)])
    qapu.command("archive")
    qapu.command("purge")
    for meter, (_, new) in zip(meters, CHANGES, strict=True):
        meter.change(time_zone=new)
        qapu.work()
        recutting.for_new_zone(meter.id)  # Its job may run twice.
        qapu.work()
        for period in ("1d", "1w", "1m"):
            assert sum(each["sum"] for each in meter.windows("AE_DELTA", period).values()) == pytest.approx(700)
            assert sum(each["sum"] for each in meter.windows("RA", period).values()) == pytest.approx(70)
        days = list(meter.windows("AE_DELTA").values())
        ends, starts = ([datetime.fromisoformat(day[name]) for day in days] for name in ("end_time", "start_time"))
        assert ends[:-1] == starts[1:]
        assert is_verified(meter)
