"""One open stream, and the format of what is sent on it."""

import asyncio
import random
import time
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field

from apps.api import renderers

KEEP_ALIVE_SECONDS = 15
MAX_WAITING_EVENTS = 5000


def _event_id() -> int:
    """Qapu replays nothing. An id only makes a client send `Last-Event-ID`, which shows that it has been away."""
    return time.time_ns() // 1_000_000


def encode(name: str, data: Mapping[str, object]) -> bytes:
    """JSON escapes line breaks, so no user's text can end the line or forge an event."""
    return b"id: %d\nevent: %b\ndata: %b\n\n" % (_event_id(), name.encode(), renderers.encode(data))


@dataclass(eq=False)
class Listener:
    user_id: int
    token_digest: str
    language: str
    device_id: str | None  # None for all of the user's devices
    limit: int  # how many streams its user may have open
    is_ended: bool = False
    _waiting: deque[bytes] = field(default_factory=deque)
    _wake: asyncio.Event = field(default_factory=asyncio.Event)

    def put(self, event: bytes) -> None:
        if len(self._waiting) >= MAX_WAITING_EVENTS:
            self.ask_to_refetch()
        self._waiting.append(event)
        self._wake.set()

    def ask_to_refetch(self) -> None:
        """What the client then fetches is newer than the events that wait, so they are dropped."""
        self._waiting.clear()
        self.put(encode("refetch", {"device_id": self.device_id}))

    def end(self) -> None:
        self.is_ended = True
        self._wake.set()

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        # The wait before a client connects again is random, so that a restart does not bring all back at once.
        yield b"retry: %d\nid: %d\n\n" % (random.randint(1000, 5000), _event_id())
        while not self.is_ended:
            if self._waiting:
                yield self._waiting.popleft()
                continue
            self._wake.clear()
            try:
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    await self._wake.wait()
            except TimeoutError:
                yield b": keep-alive\n\n"
