"""Lists show a well by its name, and are searched by it."""

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone, translation

from apps.commands.models import Command
from apps.core import causes
from apps.core.admin_base import changelist_url
from apps.devices.models import Modem, ModemAssignment, Sim, SimAssignment
from apps.heartbeat.models import Connectivity
from apps.telemetry.models import RawPacket
from tests.admin.test_front_page import add_troubled_well

LISTS = ["actions/alarm", "commands/lockout", "commands/command", "commands/pump", "observer/pipelinerun"]
LISTS += ["notifications/message", "heartbeat/connectivity", "devices/modem", "devices/sim", "ingest/refusedpacket"]


def add_well(qapu, name, number):
    device, now = add_troubled_well(qapu, name), timezone.now()
    sim = Sim.objects.create(iccid=f"899001123456789012{number}")
    SimAssignment.objects.create(device_id=device.id, sim=sim, start_time=now)
    ModemAssignment.objects.create(device_id=device.id, modem=Modem.objects.create(imei=number), start_time=now)
    Connectivity.objects.create(sim=sim, state="offline", since=now)
    return device


def count_queries(client, path):
    with CaptureQueriesContext(connection) as queries:
        client.get(path)
    return len(queries)


@pytest.mark.slow
def test_each_list_links_the_wells_name_and_finds_it_without_a_query_a_row(qapu, admin_client):
    link = f'/{add_well(qapu, "Çayır Kuyusu", 1).id}/change/">Çayır Kuyusu</a>'
    for_one = {name: count_queries(admin_client, f"/admin/{name}/") for name in LISTS}
    add_well(qapu, "Tepe", 2)
    assert {name: count_queries(admin_client, f"/admin/{name}/") for name in LISTS} == for_one
    for name in LISTS:
        page = admin_client.get(f"/admin/{name}/?q=CAYIR").text
        assert link in page, name
        assert "Tepe" not in page, name
    offline = Connectivity.objects.earliest("id")
    assert link in admin_client.get(f"/admin/heartbeat/connectivity/{offline.pk}/change/").text


def test_a_whole_name_wins_and_a_search_for_too_many_devices_is_refused(qapu, admin_client, monkeypatch):
    for name in ("Well 1", "Well 12"):
        qapu.add_device(name=name).send(AT=1)
    assert len(admin_client.get(changelist_url(RawPacket, q="well 1")).context["cl"].result_list) == 1
    assert admin_client.get(changelist_url(Command, q="nowhere")).status_code == 200
    monkeypatch.setattr(admin.site.get_model_admin(RawPacket), "max_searched_devices", 1)
    assert "Type more of the name" in admin_client.get(changelist_url(RawPacket, q="well")).text


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("erp did not answer: ConnectError('Connection refused')", "erp did not answer: the connection was refused."),
        ("erp did not answer: ReadTimeout('')", "erp did not answer: the time ran out."),
        ("erp answered 500 {x}", "erp answered 500 {x}"),
        ("", ""),
    ],
)
def test_a_stored_cause_is_shown_without_its_exception(stored, shown):
    with translation.override("en"):
        assert causes.translate(stored) == shown
