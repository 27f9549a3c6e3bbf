"""When packets that share a commit get their replies."""

import asyncio
import threading

import pytest
from asgiref.sync import async_to_sync

from apps.ingest import shared_commit
from apps.ingest.admission import Sender
from apps.ingest.receipt import Receipt
from apps.pipeline import buffer
from tests.support.packets import minutes, packet


def test_in_a_rush_each_packet_gets_its_own_reply_before_the_pipeline_is_started(qapu, device):
    answered, waits, put = threading.Event(), [], buffer.put

    def put_once_answered(*arguments):
        waits.append(answered.wait(60))
        return put(*arguments)

    async def post(bodies):
        sender = Sender.at("127.0.0.1", None)
        receipts = await asyncio.gather(*(shared_commit.accept(Receipt(body, sender)) for body in bodies))
        answered.set()
        await shared_commit._committer
        return [receipt.status for receipt in receipts]

    first, second = (packet(device.id, minutes(minute), AT=1) for minute in (-2, -1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(buffer, "put", put_once_answered)
        statuses = async_to_sync(post)([first, b"{", first, second])

    assert statuses == ["inserted", "rejected", "duplicate", "inserted"]
    assert waits == [True]
    qapu.settle()
    assert qapu.status() == {"pending": 0, "completed": 2, "permanent_failed": 0}
