"""Notices a transaction that waits for a lock which comes earlier in `Lock` than one that it holds."""

import threading
import traceback

from django.db import connection, transaction

from apps.core import locks


class Held(threading.local):
    def __init__(self):
        self.keys = set()  # (lock, number or primary key)


def watch(monkeypatch):
    """Returns a list, to which each violation is added."""
    violations, held = [], Held()
    hold, hold_rows, leave_block = locks.hold, locks.hold_rows, transaction.Atomic.__exit__

    def note(lock, keys):
        new = {(lock, key) for key in keys} - held.keys
        later = {other.name for other, _ in held.keys if other > lock}
        if new and later:
            callers = [frame for frame in traceback.extract_stack() if "/apps/" in frame.filename]
            path = " > ".join(f"{frame.filename.rpartition('/apps/')[2]}:{frame.name}" for frame in callers)
            violations.append(f"{lock.name} after {', '.join(sorted(later))}: {path}")
        held.keys |= new

    def watched_hold(lock, numbers=(0,), **options):
        numbers = list(numbers)
        hold(lock, numbers, **options)
        note(lock, numbers)

    def watched_hold_rows(lock, rows, **options):
        locked = hold_rows(lock, rows, **options)
        keys = [row[1] if isinstance(row, tuple) else row.pk for row in locked]  # a station's id comes second
        if options.get("skip_locked"):  # This never waits, so it may come in any order.
            held.keys |= {(lock, key) for key in keys}
        note(lock, keys)
        return locked

    def watched_exit(block, *arguments):
        if all(outer._from_testcase for outer in connection.atomic_blocks[:-1]):
            held.keys = set()
        return leave_block(block, *arguments)

    monkeypatch.setattr(locks, "hold", watched_hold)
    monkeypatch.setattr(locks, "hold_rows", watched_hold_rows)
    monkeypatch.setattr(transaction.Atomic, "__exit__", watched_exit)
    return violations
