"""Waits for a condition, in a thread or in an event loop."""

import asyncio
import math
import time
from collections.abc import Callable


def poll(is_done: Callable[[], object], what: str, seconds: float = 3600, interval: float = 0.1) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up after waiting {seconds} s for {what}.")
        time.sleep(interval)


async def wait_until(is_done: Callable[[], object], seconds: float = math.inf) -> bool:
    """A timeout is not an error here, because the caller reports what did not happen."""
    deadline = time.monotonic() + seconds
    while not is_done() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return bool(is_done())
