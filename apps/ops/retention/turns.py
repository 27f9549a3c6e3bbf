"""Compaction, archives, purges and restores move the same rows, so they take turns."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.core.management import CommandError

from apps.core import locks

LONGEST_WAIT_HOURS = 20  # Then the other command is stuck, and the operator should know before the next daily run.
PAUSE_SECONDS = 1
SILENT_SECONDS = 2  # Two commands that alternate wait often, and mostly for less.


@contextmanager
def take(say: Callable[[str], object]) -> Iterator[None]:
    """Wait for a turn. A command that asks again at once comes after the one that was waiting."""
    start = time.monotonic()
    has_said = False

    def pause() -> None:
        nonlocal has_said
        waited = time.monotonic() - start
        if waited > LONGEST_WAIT_HOURS * 3600:
            raise CommandError(
                f"Another compaction, archive, purge or restore has kept this waiting for {LONGEST_WAIT_HOURS} hours."
            )
        if waited > SILENT_SECONDS and not has_said:
            say("Waiting for another compaction, archive, purge or restore to let this one in ...")
            has_said = True
        time.sleep(PAUSE_SECONDS)

    with ExitStack() as held:
        with _wait_for("next", pause):
            held.enter_context(_wait_for("", pause))
        yield


@contextmanager
def _wait_for(name: str, pause: Callable[[], None]) -> Iterator[None]:
    """A statement that waited for the lock would keep a snapshot, which holds up the other's vacuum and reindex."""
    while True:
        with locks.for_session(locks.Lock.RETENTION, name) as is_ours:
            if is_ours:
                yield
                return
        pause()
