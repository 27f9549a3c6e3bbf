"""A refused packet's page says what is the matter, and links to where it is mended."""

from html import unescape

import pytest
from django.utils import timezone

from apps.devices import tokens
from apps.devices.models import Device, Sim, SimAssignment
from apps.ingest.models import RefusedPacket
from tests.support.packets import new_id, packet


@pytest.fixture
def well(qapu):
    return Device.objects.get(pk=qapu.add_device(name="North well").id)


def newest_page(client):
    return unescape(client.get(f"/admin/ingest/refusedpacket/{RefusedPacket.objects.latest('id').pk}/change/").text)


@pytest.mark.parametrize("sign", ["token", "SIM"])
def test_a_mistyped_id_is_quoted_with_the_device_that_probably_sent_it(qapu, well, admin_client, sign):
    if sign == "SIM":
        sim = Sim.objects.create(iccid="8990011234567890123", static_ip="127.0.0.1")
        SimAssignment.objects.create(device=well, sim=sim, start_time=timezone.now())
    qapu.post(packet("46000000C47CA67O"), token=tokens.issue(well, "admin") if sign == "token" else None)
    page = newest_page(admin_client)
    assert "It gives its id as “46000000C47CA67O”. A device id is 16 hexadecimal digits." in page
    assert f"It came with the {sign} of this device:" in page
    assert "Mistyped device id" in admin_client.get("/admin/ingest/refusedpacket/?q=north").text


def test_an_unregistered_device_and_each_wrong_token_look_different(qapu, well, admin_client, settings):
    settings.QAPU_DEVICE_NETWORKS = []
    old, token, stranger = tokens.issue(well, "admin"), tokens.issue(well, "admin"), new_id()
    other = qapu.add_device().id
    for device_id, sent, words, link in [
        (stranger, token, "Unregistered device", f"/admin/devices/device/add/?device_id={stranger}"),
        (well.pk, "qd_guess", "a token that Qapu does not know", f"/{well.pk}/token/"),
        (well.pk, old, "has been replaced or revoked", f"/{well.pk}/token/"),
        (well.pk, None, "Missing token", f"/{well.pk}/token/"),
        (other, token, "another device's token", f"/{well.pk}/change/"),
    ]:
        assert qapu.post(packet(device_id), token=sent).status_code == 401
        page = newest_page(admin_client)
        assert words in page
        assert link in page
