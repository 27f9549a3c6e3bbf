"""Compaction, archives, purges and restores move the same rows, so they take turns."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.core.management import CommandError

from apps.core import locks

LONGEST_WAIT_HOURS = 20  # Then the other command is stuck, and the operator should know before the next daily run.
PAUSE_SECONDS = 1


@contextmanager
def take() -> Iterator[None]:
    """Wait for a turn. A command that asks again at once comes after the one that was waiting."""
    deadline = time.monotonic() + LONGEST_WAIT_HOURS * 3600
    with ExitStack() as held:
        with _wait_for("next", deadline):
            held.enter_context(_wait_for("", deadline))
        yield


@contextmanager
def _wait_for(name: str, deadline: float) -> Iterator[None]:
    """A statement that waited for the lock would keep a snapshot, which holds up the other's vacuum and reindex."""
    while True:
        with locks.for_session(locks.Lock.RETENTION, name) as is_ours:
            if is_ours:
                yield
                return
        if time.monotonic() > deadline:
            raise CommandError(
                f"Another compaction, archive, purge or restore has kept this waiting for {LONGEST_WAIT_HOURS} hours."
            )
        time.sleep(PAUSE_SECONDS)
