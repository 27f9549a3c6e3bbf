import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import get_resolver

from apps.accounts.models import Project
from apps.commands.models import Command
from apps.console import navigation
from apps.core import sql
from apps.devices.models import ManufacturerModel
from apps.fota.models import Rollout
from apps.ops.simulator import firmware
from apps.pipeline.models import CalibrationProfile
from apps.telemetry.models import RawPacket
from tests.support.packets import minutes
from tests.support.traps import trap


def text_of(response):
    assert response.status_code == 200
    return " ".join(re.sub("<[^>]+>", " ", response.text).split())


def test_the_menu_has_every_page():
    assert get_resolver().url_patterns
    listed = {label for section in navigation.SECTIONS.values() for label in section}
    assert listed == {model._meta.label_lower for model in admin.site._registry}


def test_the_front_page_counts_what_needs_attention_and_each_link_opens(qapu, device, admin_client):
    qapu.add_device().send(AT=1)
    device.watch(("AT", ">", 0))
    device.report(minutes(70), AT=1, STATUS=15)
    with trap(sql.execute, "measurements_energy", "true"):
        device.send(minutes(70), AE_TOT=1)
    qapu.work()
    page = admin_client.get("/admin/")
    for tile in ("Reporting 1", "Pumps running 1", "Silent 1", "Open alarms 1", "Failed packets 1", "Dead letters 1"):
        assert tile in text_of(page)
    lists = [
        admin_client.get(link.replace("&amp;", "&")) for link in re.findall('class="q-card" href="(.*?)"', page.text)
    ]
    assert [len(each.context["cl"].result_list) for each in lists[:7]] == [1, 1, 1, 0, 0, 1, 0]
    assert {each.status_code for each in lists} == {200}


def test_a_pump_is_switched_only_after_a_confirmation_and_with_the_permission(qapu, device, admin_client, client):
    path = f"/admin/devices/device/{device.id}/send/start/"
    assert "Is everyone clear" in text_of(admin_client.get(path))
    assert not Command.objects.exists()
    clerk = qapu.add_person(is_staff=True).user
    clerk.user_permissions.add(Permission.objects.get(codename="view_device"))
    client.force_login(clerk)
    assert client.post(path).status_code == 403
    assert "Start the pump" not in client.get(path.replace("send/start", "change")).text
    assert "The command is queued" in text_of(admin_client.post(path, {"yes": ""}, follow=True))
    assert Command.objects.get().command_id == "start"


def test_staff_see_and_import_only_what_their_permissions_cover(qapu, device, client):
    device.watch(("AT", ">", 0), name="Too warm")
    device.send(AT=1)
    clerk, rights = qapu.add_person(is_staff=True).user, ["view_device", "add_calibrationprofile"]
    clerk.user_permissions.set(Permission.objects.filter(codename__in=[*rights, "change_calibrationprofile"]))
    client.force_login(clerk)
    assert "Too warm" not in text_of(client.get(f"/admin/devices/device/{device.id}/change/"))
    assert client.get("/admin/pipeline/calibrationprofile/import/").status_code == 403
    assert client.get("/admin/devices/device/%00/change/").status_code == 404


def test_a_failed_packets_trace_names_the_stage_and_replays_it(qapu, device, admin_client):
    with trap(sql.execute, "synthesis_energy", "true"):
        device.send(AE_TOT=7)
    path = f"/admin/telemetry/rawpacket/{RawPacket.objects.get().pk}/change/"
    assert re.search("SYNTHESIS_ERROR: An unexpected error.*Synthesis Failed", text_of(admin_client.get(path)))
    with qapu.committing(execute=True):
        admin_client.post(path, {"replay": ""})
    qapu.settle()
    assert "Synthesis Failed ✓" in text_of(admin_client.get(path))
    assert device.used() == 7


def test_the_calibration_editor_shows_which_profile_wins_and_its_effect(device, admin_client):
    device.change(ct_ratio=40)
    device.send(IRMS=[2.5, 2])
    everywhere = CalibrationProfile.objects.create(name="Fleet", variable="IRMS", gain=2)
    everywhere.assignments.create()
    CalibrationProfile.objects.create(name="Own", variable="IRMS_R", gain=1.02, offset=-0.5).assignments.create(
        device_id=device.id
    )
    page = text_of(
        admin_client.get(f"/admin/pipeline/calibrationprofile/{everywhere.pk}/change/", {"device": device.id})
    )
    assert "IRMS_R 2.5 40 Own × 1.02 -0.5 Not this profile 101.5 IRMS_S 2 40 Fleet × 2 +0 160" in page  # noqa: RUF001


def test_a_feed_shows_its_secret_once(qapu, admin_client):
    form = {"project": Project.objects.create(name="Union").pk, "name": "ERP", "source_event": "window.ready.v1"}
    form |= {"period": "1d", "target_type": "webhook", "target_url": "https://erp.example", "method": "POST"}
    form |= {"retry_max": 3, "backoff_profile": "1s"}
    assert "not a JMESPath" in admin_client.post("/admin/egress/policy/add/", form | {"transform_profile": "{"}).text
    made = admin_client.post("/admin/egress/policy/add/", form)
    assert "whsec_" in made.text
    assert "whsec_" not in admin_client.get(made["Location"]).text
    assert admin_client.post(made["Location"], form).status_code == 302
    assert "erp.example will get" in admin_client.get(path := made["Location"].replace("change", "test")).text
    assert "ERP" in admin_client.post(path, follow=True).text


@pytest.mark.parametrize("cut", [0, 20])
def test_firmware_is_uploaded_and_rolled_out_unless_it_is_damaged(device, admin_client, cut):
    file = SimpleUploadedFile("7.hex", firmware.image("5", size=100)[cut:])
    form = {"id": 7, "version": "5", "model": ManufacturerModel.objects.first().pk, "is_released": True, "file": file}
    assert ("not Intel HEX" in admin_client.post("/admin/fota/image/add/", form).text) == bool(cut)
    form = {
        "image": 7,
        "devices": device.id,
        "first_wave": 1,
        "largest_wave": 1,
        "failure_limit_pct": 0,
        "deadline_sec": 60,
    }
    admin_client.post("/admin/fota/rollout/add/", form)
    admin_client.post(
        "/admin/fota/rollout/",
        {"action": "pause", "_selected_action": list(Rollout.objects.values_list("pk", flat=True))},
    )
    assert [rollout.status for rollout in Rollout.objects.all()] == ([] if cut else ["paused"])
    for rollout in Rollout.objects.all():
        page = f"/admin/fota/rollout/{rollout.pk}"
        assert f"{page}/pause/" not in admin_client.get(f"{page}/change/").text
        assert "is running again" in admin_client.post(f"{page}/resume/", follow=True).text
        assert f"{page}/pause/" in admin_client.get(f"{page}/change/").text
