"""An amount is spread over the time since the reading before it."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core import sql
from apps.devices.models import Device
from apps.ingest import importing
from apps.telemetry import amounts, store, variable_reads
from apps.telemetry.shares import Stretch
from tests.support.packets import NOW, minutes
from tests.support.traps import trap

ISTANBUL = ZoneInfo("Europe/Istanbul")
DAY = 1440


def local(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=ISTANBUL).astimezone(UTC)


def import_readings(device, readings, **timing):
    row = Device.objects.get(pk=device.id)
    assert sum(
        importing.store_readings(row, readings, "test", importing.amount_intervals(row, readings, ISTANBUL, **timing))
    )
    device.qapu.settle()


@given(st.floats(-1e12, 1e12), st.integers(1, 10**8), st.lists(st.integers(-10, 10**8)))
def test_shares_add_up_to_the_amount_exactly(value, seconds, cuts):
    stretch = Stretch(NOW, NOW + timedelta(seconds=seconds), value)
    bounds = [NOW + timedelta(seconds=cut) for cut in sorted([0, seconds, *cuts])]
    assert sum(stretch.share(start, end) for start, end in pairwise(bounds)) == value
    assert sum(share for _, share in stretch.by_day(ZoneInfo("America/Santiago"))) == value


def test_the_stretches_of_a_range_are_found_however_far_their_readings_are(qapu):
    meter = qapu.add_device(energy_mode="counter")
    meter.upload((minutes(-day * DAY), {"AE_TOT": total}) for day, total in [(90, 10), (60, 40), (30, 90), (0, 95)])
    found = amounts.stretches(meter.id, "AE_DELTA", minutes(-70 * DAY), minutes(-50 * DAY))
    assert found == [
        Stretch(minutes(-90 * DAY), minutes(-60 * DAY), 30),
        Stretch(minutes(-60 * DAY), minutes(-30 * DAY), 50),
    ]
    assert amounts.stretches(meter.id, "RA", minutes(-70 * DAY), NOW) == []


def test_a_first_amount_belongs_to_the_moment_before_it(device):
    device.send(RA=2)
    assert amounts.stretches(device.id, "RA", minutes(-1), NOW) == [Stretch(NOW - timedelta.resolution, NOW, 2)]
    assert amounts.stretches(device.id, "RA", NOW, minutes(1)) == []


@pytest.mark.parametrize(
    ("times", "timing", "expected"),
    [
        (["06-28", "06-30"], "whole_days", [("06-28", "06-29"), ("06-30", "07-01")]),
        (["06-30 23:00", "06-30 23:30"], "begins", [("06-30 23:00", "06-30 23:30"), ("06-30 23:30", "07-01")]),
        (["05-01", "06-01"], "begins", [("05-01", "06-01"), ("06-01", "07-01")]),
        (["07-14"], "whole_days", [("07-14", "07-14 12:00")]),
    ],
)
def test_an_imported_row_can_begin_its_interval(device, times, timing, expected):
    readings = {local(time): {"AE_TOT": 5.0} for time in times}
    import_readings(device, readings, **{timing: readings.keys() if timing == "whole_days" else True})
    found = amounts.stretches(device.id, "AE_DELTA", local("01-01"), NOW)
    assert found == [Stretch(local(start), local(end), 5) for start, end in expected]


def sums(device, period="1d", variable="AE_DELTA"):
    return {start[5:]: window["sum"] for start, window in device.windows(variable, period).items()}


def is_verified(device):
    return device.qapu.call("get", f"{device.path}/ledger/verify")["valid"]


def test_monthly_meter_readings_land_in_the_month_before_them(qapu):
    meter = qapu.add_device(energy_mode="counter")
    for day, total in [("06-01", 1000), ("07-01", 1900), ("08-01", 4000)]:
        meter.report(local(day), AE_TOT=total)
    assert sums(meter, "1m") == pytest.approx({"06-01": 900, "07-01": 2100, "08-01": 0})
    assert [month["count"] for month in meter.windows("AE_DELTA", "1m").values()] == [0, 1, 1]
    assert is_verified(meter)


def test_a_silence_is_shared_evenly_and_its_days_have_only_a_sum(qapu):
    meter = qapu.add_device(energy_mode="counter")
    meter.upload([(local("07-01"), {"AE_TOT": 700}), (local("07-04"), {"AE_TOT": 3700})])
    assert sums(meter) == pytest.approx({"07-01": 1000, "07-02": 1000, "07-03": 1000, "07-04": 0})
    day = meter.windows("AE_DELTA")["2026-07-02"]
    empty = ("min", "min_time", "max", "max_time", "mean", "first", "last")
    assert day["count"] == 0
    assert day["finalized"]
    assert {day[name] for name in empty} == {None}
    assert [stretch.is_estimated for stretch in amounts.stretches(meter.id, "AE_DELTA", local("07-02"), NOW)] == [True]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (0, 3, 1, 2), (1, 2, 0, 3)])
@pytest.mark.parametrize("stray", [0, 4294967.29, -5])
def test_a_stray_level_does_not_end_a_silence(qapu, stray, order):
    meter = qapu.add_device(energy_mode="counter")
    readings = [("07-01", 700), ("07-03 23:40", stray), ("07-03 23:50", stray), ("07-04", 3700)]
    for time, level in (readings[index] for index in order):
        meter.send(local(time), AE_TOT=level)
    assert sums(meter) == pytest.approx({"07-01": 1000, "07-02": 1000, "07-03": 1000, "07-04": 0})
    assert len(meter.series("AE_DOUBTED")) == 2


def test_a_share_of_zero_makes_no_period_and_an_amounts_mean_is_plain(device):
    for time, rain in [("07-01 10:00", 0), ("07-04 10:00", 0), ("07-04 10:01", 3), ("07-04 11:00", 6)]:
        device.send(local(time), RA=rain)
    assert {day: (w["sum"], w["mean"]) for day, w in device.windows("RA").items()} == {
        "2026-07-01": (0, 0),
        "2026-07-04": (9, 3),
    }


def test_a_late_reading_takes_back_the_days_that_it_shows_to_have_been_idle(qapu):
    meter = qapu.add_device(energy_mode="counter")
    meter.upload([(local("07-01"), {"AE_TOT": 100}), (local("07-05"), {"AE_TOT": 500})])
    meter.send(local("07-04"), AE_TOT=100)
    assert sums(meter) == {"07-04": 400, "07-05": 0}
    assert meter.latest()["AE_DELTA"] == 400
    assert is_verified(meter)


def test_imported_rows_are_counted_in_the_days_that_they_cover(qapu):
    ended, whole = qapu.add_device(), qapu.add_device()
    import_readings(ended, {local("07-01"): {"AE_TOT": 500.0}})
    import_readings(whole, {local("06-30"): {"AE_TOT": 500.0}}, whole_days=[local("06-30")])
    assert sums(ended) == {"06-30": 500, "07-01": 0}
    assert sums(whole) == {"06-30": 500}
    whole.send(local("07-01 00:10"), AE_TOT=7)
    assert sums(whole) == {"06-30": 500, "07-01": 7}
    assert is_verified(whole)


def test_a_running_total_with_only_a_date_is_read_at_midnight(qapu):
    meter = qapu.add_device(energy_mode="counter", rain_mode="counter")
    readings = {local("06-01"): {"AE_TOT": 1000.0, "RA": 412.0}, local("07-01"): {"AE_TOT": 1900.0, "RA": 442.0}}
    import_readings(meter, readings, whole_days=readings.keys())
    assert sums(meter, "1m") == pytest.approx({"06-01": 900, "07-01": 0})
    assert sums(meter, "1m", "RA") == pytest.approx({"06-01": 30, "07-01": 0})


def test_a_rejected_amount_is_still_the_reading_before_the_next(device):
    for time, used in [("07-01 23:00", 6), ("07-02 00:00", 4294967.29), ("07-02 01:00", 6)]:
        device.send(local(time), AE_TOT=used)
    assert sums(device) == {"07-01": 6, "07-02": 6}


def test_a_new_reading_in_the_batch_of_a_late_one_is_shared_once(qapu):
    meter = qapu.add_device(energy_mode="counter")
    meter.upload(
        [(local(time), {"AE_TOT": n}) for time, n in [("07-01 10:00", 0), ("07-01 23:00", 13), ("07-02 01:00", 15)]]
    )
    meter.upload([(local("07-01 12:00"), {"AE_TOT": 2}), (local("07-02 05:00"), {"AE_TOT": 19})])
    assert sums(meter) == {"07-01": 14, "07-02": 5}


def test_an_owner_and_a_site_get_only_their_share(qapu, device):
    device.send(minutes(-30), AE_TOT=1, AT=50)
    owner = qapu.add_person()
    site = owner.call("post", "/v1/sites", {"name": "Well"})["id"]
    qapu.call("post", f"{device.path}/install", {"user": owner.user.pk, "site": site})
    device.report(minutes(10), AE_TOT=40, AT=10)
    for path in (device.path, f"/v1/sites/{site}"):
        for period in ("1d", "1m"):
            (energy,), (air,) = (owner.rows(f"{path}/windows", variable=v, period=period) for v in ("AE_DELTA", "AT"))
            assert energy["sum"] == 10
            assert energy["max"] == 40
            assert air["mean"] == 10


def test_the_first_packet_after_midnight_finalises_the_day_once_and_reads_no_stored_value(device, monkeypatch):
    device.report(local("07-31 23:50"), T_Pump=1)
    device.qapu.wait(minutes=20)
    assert not device.windows("T_Pump")["2026-07-31"]["finalized"]
    with monkeypatch.context() as patch:
        for module, reader in ((store, "by_stream"), (variable_reads, "readings")):
            patch.setattr(module, reader, lambda *_, **__: pytest.fail("The day was replayed."))
        device.report(local("08-01 00:10"), T_Pump=20)
    for period in ("1d", "1m"):
        found = [(w["sum"], w["finalized"], w["revision"]) for w in device.windows("T_Pump", period).values()]
        assert found == [(11, True, 1), (10, False, 1)]


def test_a_packet_that_was_parked_with_its_values_stored_is_shared_once(qapu, device):
    device.send(local("07-10"), AE_TOT=0)
    with trap(sql.execute, "windows_1d", "true"):
        device.send(local("07-12"), AE_TOT=20)
    assert qapu.status()["permanent_failed"] == 1
    device.send(local("07-14"), AE_TOT=60)
    qapu.command("replay", "--all")
    qapu.settle()
    assert sums(device) == {"07-10": 10, "07-11": 10, "07-12": 30, "07-13": 30, "07-14": 0}
    assert is_verified(device)
