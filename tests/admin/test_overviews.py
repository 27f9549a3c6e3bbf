"""What the pages of a site and of a device say."""

from datetime import date

import pytest
from django.contrib.auth.models import Permission

from apps.accounts import projects
from apps.accounts.models import Project
from apps.devices import tokens
from apps.devices.models import Device, Site
from apps.handovers import assignments
from apps.pipeline.models import CalibrationProfile
from apps.wells.models import Permit
from tests.admin.test_console import text_of
from tests.support.farm import TARIFF, install
from tests.support.packets import minutes, packet

RISE = {"valid_from": "2026-07-14", "bands": [{"name": "flat", "start": "00:00", "price": "4.125"}]}


def run(device, first, last, kwh):
    readings = [(first - 1, 14, 0), (first, 15, 0), (last, 14, kwh)]
    device.upload(
        (minutes(minute), {"STATUS": status, "AE_TOT": used, "RE_G_TOT": used / 2, "WFOUT": 60 * (status % 2)})
        for minute, status, used in readings
    )


@pytest.fixture
def site(qapu):
    """Its first device used 10 kWh yesterday, and the one that replaced it 20 kWh today, at a new price."""
    old, new = install(qapu, since="2026-07-01"), qapu.add_device()
    tariff = old.owner.call("post", "/v1/tariffs", TARIFF | {"versions": [*TARIFF["versions"], RISE]})["id"]
    old.owner.call("post", f"{old.site_path}/contracts", {"tariff": tariff, "power_kva": "100"})
    run(old, -1440, -1410, kwh=10)
    qapu.call("post", f"{old.path}/replace", {"new_device_id": new.id})
    qapu.wait(60)
    run(new, 10, 40, kwh=20)
    qapu.update_irrigations()
    site = Site.objects.get()
    site.entries.create(date=date(2026, 7, 2), kind="income", category="Cotton", amount=1000)
    site.entries.create(date=date(2026, 7, 3), kind="expense", category="Seed", amount=300)
    site.notes.create(author=site.owner, text="The gate is locked")
    Permit.objects.create(site=site, start=date(2026, 1, 1), end=date(2027, 1, 1), m3=5000)
    return site


def test_a_sites_pages_cover_every_device_that_has_stood_there(qapu, site, admin_client):
    path = f"/admin/devices/site/{site.pk}"
    statement = {"start": "2026-07-01", "end": "2026-07-14"}
    qapu.call("post", f"/v1/sites/{site.pk}/statements", statement)

    old = site.placements.first().device
    for text, minute in [("Before the swap", -10), ("On the bench", 10)]:
        note = old.notes.create(author=site.owner, text=text)
        old.notes.filter(pk=note.pk).update(create_time=minutes(minute))

    overview = text_of(admin_client.get(f"{path}/change/"))
    assert "2026-07-14 12:10 0.50 20.0" in overview
    assert "2026-07-13 12:00 0.50 10.0" in overview
    assert "1 Jul 2026 – 13 Jul 2026 31.00 TRY" in overview
    assert "Before the swap" in overview
    assert "On the bench" not in overview
    assert "of 5,000 m³ have been drawn" in overview

    (line,) = admin_client.get(f"{path}/chart.json", {"days": 7, "variables": "AE_TOT"}).json()["lines"]
    assert [value for _, value in line["points"]] == [0, 0, 10, None, 0, 0, 20]

    costs = text_of(admin_client.get(f"{path}/costs/"))
    assert "2026-07-01 – 2026-07-13 day 10.000 kWh 3.10 TRY/kWh 31.00 TRY" in costs
    assert "2026-07-14 – 2026-07-31 flat 20.000 kWh 4.125 TRY/kWh 82.50 TRY" in costs
    assert "Total 30.000 kWh 113.50 TRY" in costs
    assert "against the month's active energy, 30.0 kWh" in costs

    assert "balance 586.50 TRY" in text_of(admin_client.get(f"{path}/season/"))
    season = {"first_day": "2026-07-03", "last_day": "2026-07-13"}
    assert "balance -331.00 TRY" in text_of(admin_client.get(f"{path}/season/", season))
    assert "at most two years" in text_of(admin_client.get(f"{path}/season/", season | {"last_day": "2030-01-01"}))

    for site_id, count in [(site.pk, 2), (site.pk + 1, 0), ("x", 0)]:
        listed = admin_client.get("/admin/irrigation/irrigation/", {"site": site_id}).context["cl"].result_list
        assert len(listed) == count


def test_each_part_of_a_sites_page_needs_its_permission(qapu, site, client):
    clerk, path = qapu.add_person(is_staff=True).user, f"/admin/devices/site/{site.pk}"
    clerk.user_permissions.add(Permission.objects.get(codename="view_site"))
    client.force_login(clerk)
    pages = ["chart.json", "chart.csv", "costs/", "season/"]
    assert {client.get(f"{path}/{page}").status_code for page in pages} == {403}

    parts = {
        "view_device": "Choose the variables",
        "view_irrigation": "Newest irrigations",
        "view_contract": "82.50",
        "view_entry": "Cotton",
        "view_note": "The gate",
        "view_permit": "5,000",
        "view_statement": "Statements",
    }
    shown = client.get(f"{path}/change/").text
    for permission, text in parts.items():
        assert text not in shown
        clerk.user_permissions.add(*Permission.objects.filter(codename=permission))
        shown = client.get(f"{path}/change/").text
        assert text in shown
    assert {client.get(f"{path}/{page}").status_code for page in pages} == {200}


def test_a_silent_devices_values_are_marked_as_stale(qapu, admin_client):
    device = qapu.add_device(time_zone="Asia/Tokyo")
    device.send(STATUS=15, IRMS=[100, 100, 100])
    path = f"/admin/devices/device/{device.id}/live/"
    assert "Stale" not in text_of(admin_client.get(path))

    qapu.clock.move_to(minutes(3 * 1440), tick=False)
    page = text_of(admin_client.get(path))
    assert "silent for 3 days, since 2026-07-14 18:00:00" in page
    assert "Pump Not known" in page
    assert "Current 100 A Stale, from 2026-07-14 18:00" in page


def test_a_devices_page_names_its_calibration_people_notes_and_refusals(qapu, admin_client):
    project = Project.objects.create(name="Union")
    device = install(qapu, project=project.pk)
    viewer, assigned, other = (qapu.add_person().user for _ in range(3))
    for user, role in [(viewer, "viewer"), (assigned, "member"), (other, "member")]:
        projects.add_member(project, user, role)
    assignments.add(project, assigned, Device.objects.get())
    for name, variable, device_id in [("Beaten", "VRMS", None), ("Own", "VRMS", device.id), ("Fleet", "IRMS", None)]:
        profile = CalibrationProfile.objects.create(name=name, variable=variable, gain=1.02)
        profile.assignments.create(device_id=device_id)
    Device.objects.get().notes.create(author=viewer, text="New contactor")
    tokens.issue(Device.objects.get(), by="admin")
    assert qapu.post(packet(device.id, AT=1), token="qd_wrong").status_code >= 400

    page = text_of(admin_client.get(f"/admin/devices/device/{device.id}/change/"))

    assert "Project Union" in page
    assert "in force Fleet : IRMS × 1.02 Own : VRMS × 1.02" in page  # noqa: RUF001
    assert "Beaten" not in page
    assert f"{device.owner.user} Owner Owner of its site" in page
    assert f"{viewer} In Union. Viewer" in page
    assert f"{assigned} In Union. Member" in page
    assert str(other) not in page
    assert "admin Staff, for every device" in page
    assert "New contactor" in page
    assert "Refused packets 2026-07-14 12:00:00" in page
