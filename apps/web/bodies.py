"""Reads a request's body on the event loop, so that a slow sender holds no thread.

A modem on a weak signal can take a minute over its packet, or fall silent halfway. Django's own reader would wait
for ever, and accept a body of any size.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from asgiref.typing import ASGIReceiveCallable

TIMEOUT_SECONDS = 120
SMALL_BYTES = 64 * 1024
_large_bodies = asyncio.Semaphore(8)  # This bounds memory. A small body never waits for it.


@asynccontextmanager
async def read(receive: ASGIReceiveCallable, limit: int) -> AsyncIterator[bytes | None]:
    """Give the body, or None if it was cut off. Reading stops as soon as the body is longer than `limit`."""
    async with AsyncExitStack() as stack:
        body = None
        with suppress(TimeoutError):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                body = await _read_chunks(receive, limit, stack)
        yield body


async def _read_chunks(receive: ASGIReceiveCallable, limit: int, stack: AsyncExitStack) -> bytes | None:
    body = bytearray()
    is_large = False
    while (message := await receive())["type"] == "http.request":
        body += message["body"]
        if len(body) > limit:
            return bytes(body)
        if len(body) > SMALL_BYTES and not is_large:
            await stack.enter_async_context(_large_bodies)
            is_large = True
        if not message["more_body"]:
            return bytes(body)
    return None
