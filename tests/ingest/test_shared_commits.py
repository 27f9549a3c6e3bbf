"""Packets that are posted at the same moment share a commit, and nothing else."""

import pytest
from django.test import RequestFactory

from apps.devices import tokens
from apps.devices.models import Device, DeviceContact
from apps.ingest import door
from tests.support.packets import packet


@pytest.fixture
def together(qapu, monkeypatch):
    monkeypatch.setattr(door, "close_old_connections", lambda: None)  # as Django's own test client has it

    def post(*requests):
        environs = [RequestFactory().post("/", body, "application/json", **more).environ for body, more in requests]
        statuses = [response.status_code for response in door.together(environs)]
        qapu.settle()
        return statuses

    return post


def test_each_is_admitted_by_its_own_token_and_address_and_gets_its_own_answer(qapu, together):
    guarded, other = qapu.add_device(), qapu.add_device()
    token = {"HTTP_AUTHORIZATION": f"Bearer {tokens.issue(Device.objects.get(pk=guarded.id), 'test')}"}
    assert together(
        (packet(guarded.id, AE_TOT=1), token | {"REMOTE_ADDR": "127.0.0.2"}),
        (packet(guarded.id, AE_TOT=2), {}),
        (b"{", {}),
        (packet(other.id, AE_TOT=4), {"REMOTE_ADDR": "127.0.0.3"}),
        (packet(other.id, AE_TOT=4), {"REMOTE_ADDR": "127.0.0.4"}),
    ) == [200, 401, 400, 200, 200]
    assert (guarded.used(), other.used()) == (1, 4)
    assert dict(DeviceContact.objects.values_list("device", "address")) == {
        guarded.id: "127.0.0.2",
        other.id: "127.0.0.4",
    }
