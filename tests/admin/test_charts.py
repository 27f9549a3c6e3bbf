"""What the charts of a device's or a site's page are given, and what they download."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission

from apps.console import chart_data
from tests.support.packets import NOW, minutes

RUNS, OFF, NO_POWER = {"STATUS": 15}, {"STATUS": 14}, {"STATUS": 0}


def at(minute):
    return round(minutes(minute).timestamp() * 1000)


def chart(client, device, **query):
    return client.get(f"/admin/devices/device/{device.id}/chart.json", query).json()


def test_a_line_is_broken_only_by_a_longer_gap():
    points = [(0, 1.0), (60, 0.12975000026926864), (200, 3.0)]
    broken = list(chart_data.with_gaps(points, timedelta(minutes=1)))
    assert broken == [(0, 1), (60_000, 0.12975), (130_000, None), (200_000, 3)]


def test_a_range_is_typed_in_the_devices_local_time_and_a_last_day_is_included(qapu, admin_client):
    device = qapu.add_device(time_zone="Asia/Tokyo")
    device.upload((minutes(minute), {"VRMS_R": volts, "AT": 20}) for minute, volts in [(-200, 228), (-10, 230), (0, 9)])

    night = chart(admin_client, device, start="2026-07-14 14:00", end="2026-07-14 17:55", variables="VRMS_R,NONE")
    (line,) = night["lines"]
    assert line["points"] == [[at(-200), 228], [at(-105), None], [at(-10), 230]]
    assert (line["group"], line["words"], line["code"]) == ("Voltage", "RMS voltage, phase R", "VRMS_R")

    day = chart(admin_client, device, start="2026-07-14", end="2026-07-14")
    assert (day["start_text"], day["end_text"]) == ("2026-07-14 00:00", "2026-07-15 00:00")
    assert [line["code"] for line in day["lines"]] == ["VRMS_R", "AT"]

    empty = chart(admin_client, device, start="2026-07-01", end="2026-07-02")
    assert empty["notices"] == ["There are no values in this range."]
    assert empty["newest"] == at(0)

    (line,) = chart(admin_client, device, days=365, variables="VRMS_R")["lines"]
    assert line["points"] == [[at(-10), 230], [at(0), 9]]

    for start, end in [
        ("2026-07-02", "2026-07-01 10:00"),
        ("soon", ""),
        ("", "0001-01-01"),
        ("9999-12-31", "9999-12-31"),
    ]:
        assert chart(admin_client, device, start=start, end=end)["code"] == "VALIDATION_ERROR"


def test_a_thinned_line_keeps_its_peak_and_the_download_has_every_value(device, admin_client, monkeypatch):
    monkeypatch.setattr(chart_data, "MAX_POINTS", 4)
    values = [230.5, 231, 299, 232, 229, 233]
    device.upload((NOW - timedelta(seconds=60 - second), {"VRMS_R": value}) for second, value in enumerate(values))

    (line,) = chart(admin_client, device, variables="VRMS_R")["lines"]
    assert [value for _, value in line["points"]] == [299, 229]
    (line,) = chart(admin_client, device, start="2026-07-14 11:59:00", end="2026-07-14 11:59:04")["lines"]
    assert [value for _, value in line["points"]] == values[:4]

    path = f"/admin/devices/device/{device.id}/chart.csv?variables=VRMS_R"
    heading, *rows = admin_client.get(path).content.decode("utf-8-sig").splitlines()
    assert heading == 'Time (Europe/Istanbul),"RMS voltage, phase R (VRMS_R, V)"'
    assert [float(row.split(",")[1]) for row in rows] == values
    assert "14.07.2026 11:59:00;230,5" in admin_client.get(path, headers={"Accept-Language": "tr"}).text

    monkeypatch.setattr(chart_data, "MAX_DOWNLOADED", 5)
    assert "at most 5 values" in admin_client.get(path, follow=True).text


@pytest.mark.parametrize(("permission", "expected"), [("view_irrigation", "Irrigation"), ("view_outage", "Power cut")])
def test_a_band_that_began_before_the_range_is_shown_with_its_permission(qapu, device, client, permission, expected):
    state = RUNS if permission == "view_irrigation" else NO_POWER
    device.upload((minutes(minute), sent) for minute, sent in [(-60, OFF), (-50, state), (-10, OFF)])
    qapu.update_irrigations()
    clerk = qapu.add_person(is_staff=True).user
    client.force_login(clerk)
    assert client.get(f"/admin/devices/device/{device.id}/chart.json").status_code == 403

    clerk.user_permissions.add(Permission.objects.get(codename="view_device"))
    assert chart(client, device)["marks"] == []

    clerk.user_permissions.add(Permission.objects.get(codename=permission))
    (mark,) = chart(client, device, start="2026-07-14 11:30", end="2026-07-14 11:40")["marks"]
    assert (mark["text"], mark["start"], mark["end"]) == (expected, at(-50), at(-10))
    assert chart(client, device, start="2026-07-14 11:55")["marks"] == []


def test_an_alarm_is_marked_at_its_time(device, admin_client):
    device.watch(("AT", ">", 0), name="Too warm")
    device.send(AT=1)
    assert chart(admin_client, device)["marks"] == [{"kind": "alarm", "start": at(0), "end": at(0), "text": "Too warm"}]
