"""Limits how many reads of a device's history run at once, so that one customer cannot take the whole server.

A user's slots are PostgreSQL advisory locks, which hold across web processes and are freed when a process dies. Each
process also has a short queue in front of them, in which a request waits without a database connection.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

from django.db import connection
from django.utils.translation import gettext as _
from rest_framework.exceptions import Throttled

from apps.core import locks

SLOTS_PER_USER = 2
SLOTS_PER_PROCESS = 4  # its threads share one interpreter, so more would only slow down a person's stop
QUEUE_PER_USER = 8  # enough for a screen that loads all its charts at once
QUEUE_PER_PROCESS = 16  # each waiting request holds one of the web server's threads
WAIT_SECONDS = 10.0
EXPORT_WAIT_SECONDS = 120.0
POLL_SECONDS = 0.1

# The user id of each heavy read in this process
_running: list[int] = []
_waiting: list[int] = []
_changed = Condition()


class TooManyHeavyReads(Throttled):
    def __init__(self) -> None:
        super().__init__(detail=_("Too many charts, reports and exports are being made at once. Try again shortly."))
        self.wait = 5


@contextmanager
def slot(user_id: int, *, is_streaming: bool = False) -> Iterator[None]:
    """A reply that has begun to stream can no longer become a 429, so it waits longer, and in a longer queue."""
    deadline = time.monotonic() + (EXPORT_WAIT_SECONDS if is_streaming else WAIT_SECONDS)
    if not connection.in_atomic_block:
        connection.close()  # this returns it to the pool, and the next query takes one again
    with _changed:
        if not _can_run(user_id):
            _wait_in_queue(user_id, deadline, is_streaming=is_streaming)
        _running.append(user_id)
    try:
        with _lock_user_slot(user_id, deadline):
            yield
    finally:
        with _changed:
            _running.remove(user_id)
            _changed.notify_all()


def _can_run(user_id: int) -> bool:
    return _running.count(user_id) < SLOTS_PER_USER and len(_running) < SLOTS_PER_PROCESS


def _wait_in_queue(user_id: int, deadline: float, *, is_streaming: bool) -> None:
    if is_streaming:
        is_full = _waiting.count(user_id) >= QUEUE_PER_PROCESS
    else:
        is_full = _waiting.count(user_id) >= QUEUE_PER_USER or len(_waiting) >= QUEUE_PER_PROCESS
    if is_full:
        raise TooManyHeavyReads
    _waiting.append(user_id)
    can_run = _changed.wait_for(lambda: _can_run(user_id), deadline - time.monotonic())
    _waiting.remove(user_id)
    if not can_run:
        raise TooManyHeavyReads


@contextmanager
def _lock_user_slot(user_id: int, deadline: float) -> Iterator[None]:
    while True:
        for number in range(SLOTS_PER_USER):
            with locks.for_session(locks.Lock.HEAVY_READ, f"{user_id}:{number}") as is_ours:
                if is_ours:
                    yield
                    return
        if time.monotonic() >= deadline:
            raise TooManyHeavyReads
        time.sleep(POLL_SECONDS)
