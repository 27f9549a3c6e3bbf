from datetime import UTC, datetime, timedelta

import pytest

from apps.telemetry.models import RawPacket
from tests.support.packets import NOW, minutes

DAY = 1440


def test_a_day_has_every_statistic(device):
    device.upload((minutes(minute), {"AT": at}) for minute, at in [(-30, 20), (-20, 26), (-10, 18), (0, 20)])
    assert device.windows("AT") == {
        "2026-07-14": {
            "start": "2026-07-14",
            "start_time": "2026-07-14T00:00:00+03:00",
            "end_time": "2026-07-15T00:00:00+03:00",
            "count": 4,
            "min": 18,
            "min_time": "2026-07-14T11:50:00+03:00",
            "max": 26,
            "max_time": "2026-07-14T11:40:00+03:00",
            "mean": 21,
            "sum": 84,
            "first": 20,
            "last": 20,
            "finalized": False,
            "revision": 1,
        }
    }


def test_a_late_packet_joins_the_series_but_is_not_the_latest(device):
    device.send(minutes(-5), AT=2)
    device.send(minutes(-10), AT=1, AP=900)
    assert device.latest() == {"AT": 2, "AP": 900}
    assert device.series("AT") == [1, 2]


@pytest.mark.parametrize(("degrees", "mean"), [([355, 5, 15], 5), ([90, 270], None), ([350, 10], 0)])
@pytest.mark.parametrize("gap", [10, DAY], ids=["on one day", "on several"])
def test_a_directions_mean_is_circular(device, degrees, mean, gap):
    device.upload((minutes(-3 * DAY - gap * index), {"WD": value}) for index, value in enumerate(degrees))
    for period in ("1d", "1w", "1m") if gap == 10 else ("1w", "1m"):
        assert [window["mean"] for window in device.windows("WD", period).values()] == [mean]


def test_periods_follow_the_local_calendar_and_exclude_their_end(device):
    device.upload(
        (stamp, {"AT": 1}) for stamp in ["2026-06-30T20:59:59Z", "2026-06-30T21:00:00Z", "2026-06-30T21:30:00Z"]
    )
    counts = {p: {start: w["count"] for start, w in device.windows("AT", p).items()} for p in ("1d", "1w", "1m")}
    assert counts == {
        "1d": {"2026-06-30": 1, "2026-07-01": 2},
        "1w": {"2026-06-29": 3},
        "1m": {"2026-06-01": 1, "2026-07-01": 2},
    }


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [("Europe/Berlin", "2024-03-31", 23), ("Europe/Berlin", "2024-10-27", 25), ("America/Santiago", "2024-09-08", 23)],
)
@pytest.mark.parametrize("step", [1, -1], ids=["added", "replayed"])
def test_a_day_with_a_clock_change_has_its_true_length(qapu, zone, day, hours, step):
    device, start = qapu.add_device(time_zone=zone), datetime.fromisoformat(day).replace(tzinfo=UTC)
    readings = [(start + timedelta(hours=hour), {"AT": 1}) for hour in range(-24, 48)]
    for half in (readings[:36], readings[36:])[::step]:
        device.upload(half)
    window = device.windows("AT")[day]
    length = datetime.fromisoformat(window["end_time"]) - datetime.fromisoformat(window["start_time"])
    assert window["count"] == hours
    assert length == timedelta(hours=hours)


def test_a_silent_devices_periods_are_finalised_65_minutes_after_they_end(qapu, device, clock):
    device.send(AT=1)
    finalized = []
    for end in ("2026-07-15T01:04:59", "2026-07-15T01:05", "2026-07-20T01:05", "2026-08-01T01:05"):
        clock.move_to(datetime.fromisoformat(f"{end}+03:00").astimezone(UTC), tick=False)
        qapu.settle()
        finalized.append([p for p in ("1d", "1w", "1m") for w in device.windows("AT", p).values() if w["finalized"]])
    assert finalized == [[], ["1d"], ["1d", "1w"], ["1d", "1w", "1m"]]


def test_a_late_packet_replays_only_the_periods_that_it_touches(device):
    device.upload((stamp, {"AT": 1}) for stamp in ["2026-05-12 10:00", "2026-06-09 10:00", "2026-06-16 10:00"])
    device.send("2026-06-09 08:00", AT=5)
    seen = [
        (w["sum"], w["revision"], w["finalized"]) for p in ("1d", "1w", "1m") for w in device.windows("AT", p).values()
    ]
    untouched, replayed = (1, 1, True), (6, 2, True)
    assert seen == [untouched, replayed, untouched, untouched, replayed, untouched, untouched, (7, 2, True)]


@pytest.mark.parametrize("stamp", ["1970-01-01 00:00:00", "2004-01-01 00:00:00", "2080-01-01 00:00:00"])
def test_a_wrong_clock_gets_the_time_of_receipt_and_does_not_hide_the_next_good_packet(device, stamp):
    device.watch(("AT", ">", 30))
    device.send(stamp, AT=10)
    assert device.latest() == {"AT": 10}
    device.send(minutes(-2), AT=35)
    assert device.latest() == {"AT": 35}
    assert device.alarms() == [("trigger", -2)]
    assert {day: window["count"] for day, window in device.windows("AT").items()} == {"2026-07-14": 2}
    assert list(RawPacket.objects.filter(clock_flagged=True).values_list("claimed_time", "device_time")) == [
        (stamp, NOW)
    ]


def test_after_six_months_off_the_next_packet_is_stored(device):
    device.send(AT=1)
    device.report(minutes(183 * DAY), AT=2)
    assert device.series("AT") == [1, 2]
    assert [month["finalized"] for month in device.windows("AT", "1m").values()] == [True, False]


def test_a_new_time_zone_rebuilds_the_windows(qapu, device):
    there = qapu.add_device(time_zone="America/Denver")
    readings = [(minutes(-hour * 60), {"AE_TOT": hour}) for hour in range(0, 24 * 50, 7)]
    for each in (device, there):
        each.upload(readings)
    device.change(time_zone="America/Denver")
    qapu.settle()
    for period in ("1d", "1w", "1m"):
        moved, born = (
            [w | {"revision": 0} for w in each.windows("AE_DELTA", period).values()] for each in (device, there)
        )
        assert moved == born


def test_a_packet_that_overtakes_the_recut_loses_nothing(qapu, device):
    device.send("2026-07-13T22:00:00Z", AE_TOT=5)
    device.change(time_zone="UTC")
    device.send("2026-07-14T03:00:00Z", AE_TOT=1)
    assert {day: w["sum"] for day, w in device.windows("AE_DELTA").items()} == pytest.approx(
        {"2026-07-13": 5.4, "2026-07-14": 0.6}
    )


def test_a_correction_does_not_make_a_flagged_packet_the_latest(qapu):
    meter = qapu.add_device(energy_mode="counter")
    meter.send(minutes(-30), AE_TOT=100)
    meter.send("1970-01-01 00:00:00", AE_TOT=101, VRMS_R=111)
    meter.send(minutes(-1), AE_TOT=102, VRMS_R=230)
    assert meter.latest()["AE_TOT"] == 102
    assert meter.latest()["VRMS_R"] == 230
    meter.change(ct_ratio=2)
    qapu.command("replay", "--recompute", "--device", meter.id)
    qapu.settle()
    assert meter.latest()["AE_TOT"] == 204
    assert meter.latest()["VRMS_R"] == 230
