"""Packets that are posted at the same moment share a commit, and nothing else."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction

from apps.core import sql
from apps.devices import addresses, tokens
from apps.devices.models import Device, DeviceContact
from apps.ingest import mqtt, storage
from apps.ingest.models import RefusedPacket
from tests.support import asgi
from tests.support.packets import NOW, packet
from tests.support.traps import trap


@pytest.fixture
def post_together(qapu, monkeypatch):
    """Posts requests at the same moment. Each is a body, its headers and the sender's address."""
    store = Mock(wraps=storage.store)
    monkeypatch.setattr(storage, "store", store)

    @async_to_sync
    async def send_all(requests):
        return await asyncio.gather(*(asgi.send("POST", "/", *request) for request in requests))

    def post(*requests):
        statuses = [response.status_code for response in send_all(requests)]
        assert store.call_count == 1
        qapu.settle()
        return statuses

    return post


def test_each_is_admitted_by_its_own_token_and_address_and_gets_its_own_answer(qapu, post_together):
    guarded, other = qapu.add_device(), qapu.add_device()
    token = {"Authorization": f"Bearer {tokens.issue(Device.objects.get(pk=guarded.id), 'test')}"}
    assert post_together(
        (packet(guarded.id, AE_TOT=1), token, "127.0.0.2"),
        (packet(guarded.id, AE_TOT=2), {}, "127.0.0.1"),
        (b"{", {}, "127.0.0.1"),
        (packet(other.id, AE_TOT=4), {}, "127.0.0.3"),
        (packet(other.id, AE_TOT=4), {}, "127.0.0.4"),
    ) == [200, 401, 400, 200, 200]
    assert guarded.used() == 1
    assert other.used() == 4
    assert dict(DeviceContact.objects.values_list("device", "address")) == {
        guarded.id: "127.0.0.2",
        other.id: "127.0.0.4",
    }


def test_an_address_that_two_devices_used_in_one_commit_is_called_for_neither(qapu, post_together):
    first, second, alone = (qapu.add_device().id for _ in range(3))
    senders = {first: "127.0.0.2", second: "127.0.0.2", alone: "127.0.0.3"}
    post_together(*((packet(name, AT=1), {}, address) for name, address in senders.items()))
    assert addresses.safe_addresses(senders, NOW) == {alone: "127.0.0.3"}


def test_a_message_from_the_broker_that_cannot_be_stored_is_kept_and_holds_up_no_other(qapu, monkeypatch):
    bad, good = qapu.add_device(), qapu.add_device()
    monkeypatch.setattr(storage, "store", transaction.atomic(storage.store))  # as it is outside a test's transaction
    messages = [
        SimpleNamespace(topic=f"qapu/{d.id}/up", payload=packet(d.id, AE_TOT=1), dup=False) for d in (bad, good)
    ]
    with trap(sql.execute, "pipeline_checkpoints", f"NEW.device_id = '{bad.id}'"):
        mqtt.store(messages)
    qapu.settle()
    assert RefusedPacket.objects.get().device_id == bad.id
    assert good.used() == 1
