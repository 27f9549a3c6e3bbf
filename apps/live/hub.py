"""The open streams of this web process, and the one task that looks for changes on behalf of them all."""

import asyncio
import logging
import resource
import time
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing

from django.utils.translation import gettext as _
from rest_framework.exceptions import Throttled

from apps.core import sql
from apps.live import journal, news
from apps.live.listeners import Listener
from apps.live.models import Change
from apps.web import shutdown, threads

log = logging.getLogger(__name__)

# Streams leave at least half of the process's connections and open files to packets and commands.
MAX_STREAMS = min(4000, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
RETRY_AFTER_SECONDS = 30
POLL_SECONDS = 0.1
LOGIN_CHECK_SECONDS = 3.0
OUTAGE_PAUSE_SECONDS = 1.0


class Hub:
    def __init__(self) -> None:
        self.listeners: set[Listener] = set()
        self._count_by_user: Counter[int] = Counter()
        self._task: asyncio.Task[None] | None = None
        self._is_closed = False

    def refusal(self, listener: Listener) -> Throttled | None:
        if len(self.listeners) >= MAX_STREAMS:
            return Throttled(RETRY_AFTER_SECONDS, _("This server has no room for another stream."), "server_full")
        if self._count_by_user[listener.user_id] >= listener.limit:
            message = _("You have {} streams open already.").format(listener.limit)
            return Throttled(RETRY_AFTER_SECONDS, message, "too_many_streams")
        return None

    async def serve(self, listener: Listener, position: journal.Position) -> AsyncGenerator[bytes, None]:
        """Yield a stream's body, with every change since `position`."""
        if self._is_closed or self.refusal(listener):  # Others may have taken the last places since the view asked.
            return
        self.listeners.add(listener)
        self._count_by_user[listener.user_id] += 1
        try:
            if not self._task or self._task.done():
                shutdown.call_on_signal(self.close)
                self._task = asyncio.create_task(self._watch(position))
            async with aclosing(listener.chunks()) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            self.listeners.remove(listener)
            self._count_by_user[listener.user_id] -= 1

    def close(self) -> None:
        self._is_closed = True
        for listener in self.listeners:
            listener.end()

    async def _watch(self, position: journal.Position | None) -> None:
        """`position` is None while the place in the journal is lost."""
        polled = logins_checked = time.monotonic()
        while self.listeners:
            started = time.monotonic()
            try:
                if position:
                    position = await self._pass_on_changes(position)
                # After so long a stall, changes may have been deleted unread.
                if not position or time.monotonic() - polled > Change.KEPT.total_seconds():
                    position = await self._start_afresh()
                polled = started
                if started - logins_checked > LOGIN_CHECK_SECONDS:
                    await self._end_signed_out()
                    logins_checked = started
            except Exception as exception:
                log.warning("Streams have missed changes: %s", exception, exc_info=not sql.is_outage(exception))
                position = None
                await asyncio.sleep(OUTAGE_PAUSE_SECONDS)
            # In a flood of changes, this leaves the process at least half of its time for packets and commands.
            await asyncio.sleep(min(max(POLL_SECONDS, time.monotonic() - started), OUTAGE_PAUSE_SECONDS))

    async def _pass_on_changes(self, position: journal.Position) -> journal.Position:
        position, changes = await threads.GENERAL.run(journal.read, position)
        if changes:
            # The listeners are listed only now, so that one who joined during the read misses nothing.
            for event, listeners in await threads.GENERAL.run(news.gather, changes, list(self.listeners)):
                for listener in listeners:
                    listener.put(event)
        return position

    async def _start_afresh(self) -> journal.Position:
        position = await threads.GENERAL.run(journal.position)
        for listener in self.listeners:
            listener.ask_to_refetch()
        return position

    async def _end_signed_out(self) -> None:
        for listener in await threads.GENERAL.run(news.without_login, list(self.listeners)):
            listener.end()


HUB = Hub()
