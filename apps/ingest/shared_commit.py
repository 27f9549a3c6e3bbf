"""Packets that are posted while a commit is under way share the next one. A lone packet waits for no timer."""

import asyncio
import logging
from functools import partial

from apps.core import sql
from apps.ingest import intake
from apps.ingest.receipt import Receipt
from apps.web import threads

log = logging.getLogger(__name__)

PACKETS_PER_COMMIT = 200
# Much of a commit's cost is the same for any number of packets. So after a busy one, the next waits for a few more.
BUSY_PACKETS, GATHER_SECONDS = 4, 0.003
MAX_WAITING = 2000  # While PostgreSQL stalls, any further packet is refused, and its device retries.

_waiting: list[tuple[Receipt, asyncio.Future[Receipt]]] = []
_committer: asyncio.Task[None] | None = None


async def accept(receipt: Receipt) -> Receipt:
    """Wait until the packet is committed or refused."""
    global _committer
    if len(_waiting) >= MAX_WAITING:
        receipt.error = intake.STORAGE_ERROR
        return receipt
    future: asyncio.Future[Receipt] = asyncio.Future()
    _waiting.append((receipt, future))
    if _committer is None or _committer.done():
        _committer = asyncio.create_task(_commit_waiting_packets())
    return await future


async def _commit_waiting_packets() -> None:
    while taken := _waiting[:PACKETS_PER_COMMIT]:
        del _waiting[:PACKETS_PER_COMMIT]
        receipts = [receipt for receipt, _ in taken]
        answer = partial(_answer, [future for _, future in taken])
        is_busy = len(taken) >= BUSY_PACKETS
        # A lone packet starts the pipeline first, as it may call for a stop. In a rush, the replies go out meanwhile.
        on_commit = partial(asyncio.get_running_loop().call_soon_threadsafe, answer) if is_busy else None
        try:
            receipts = await threads.PACKETS.run(intake.accept_individually, receipts, on_commit)
        except Exception as error:  # Every waiting request must get its answer.
            log.error("Cannot store packets: %s", error, exc_info=not sql.is_outage(error))
            for receipt in receipts:
                receipt.error = intake.STORAGE_ERROR
        answer(receipts)
        if is_busy:
            await asyncio.sleep(GATHER_SECONDS)


def _answer(futures: list[asyncio.Future[Receipt]], receipts: list[Receipt]) -> None:
    for future, receipt in zip(futures, receipts, strict=True):
        if not future.done():
            future.set_result(receipt)
