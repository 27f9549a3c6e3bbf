"""Notices a transaction that waits for a lock which comes earlier in `Lock` than one that it holds."""

import threading
import traceback

from django.db import connection, transaction

from apps.core import locks


class Held(threading.local):
    def __init__(self):
        self.keys = set()  # (lock, number or primary key)
        self.at_block_start = {}  # by the depth of the atomic block


def watch(monkeypatch):
    """Returns a list, to which each violation is added."""
    violations, held = [], Held()
    hold, hold_rows = locks.hold, locks.hold_rows
    enter_block, leave_block = transaction.Atomic.__enter__, transaction.Atomic.__exit__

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

    def watched_enter(block):
        enter_block(block)
        held.at_block_start[len(connection.atomic_blocks)] = set(held.keys)

    def watched_exit(block, exception_type, *arguments):
        if all(outer._from_testcase for outer in connection.atomic_blocks[:-1]):
            held.keys = set()
        elif exception_type and block.savepoint:  # Rolling back to a savepoint frees the locks taken after it.
            held.keys = held.at_block_start[len(connection.atomic_blocks)]
        return leave_block(block, exception_type, *arguments)

    monkeypatch.setattr(locks, "hold", watched_hold)
    monkeypatch.setattr(locks, "hold_rows", watched_hold_rows)
    monkeypatch.setattr(transaction.Atomic, "__enter__", watched_enter)
    monkeypatch.setattr(transaction.Atomic, "__exit__", watched_exit)
    return violations
