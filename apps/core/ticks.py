"""How a tick processes what is due: schedules, commands' deadlines, rollouts, the ends of days, expiry and the like."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TypeVar

from celery import signature

from apps.core import events, redis_link, sql
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish_throttled

log = logging.getLogger(__name__)
T = TypeVar("T")
SECONDS = 4  # less than the time between ticks
GROUP_SIZE = 200  # devices in one transaction

_failures: dict[str, dict[str, float]] = defaultdict(dict)  # by kind of work: what failed at its last try, and when


def tick(task: Callable[[], bool | None]) -> Callable[[], None]:
    """Let a periodic task have one thread of its worker at most, and alert the operator if it fails.

    Beat goes on sending a tick that hangs, and its copies would otherwise take the threads of all other work.
    A task that returns True has work left, and is sent again at once.
    """
    at_work = threading.Lock()

    @wraps(task)
    def run() -> None:
        if not at_work.acquire(blocking=False):
            return
        try:
            has_more = task()
        except Exception as exception:
            if sql.is_lock_timeout(exception) or not sql.is_outage(exception):
                _alert(task.__name__, task.__module__, exception)
            raise
        finally:
            at_work.release()
        if has_more:  # Sent any earlier, it could find this tick still at work.
            redis_link.enqueue(signature(f"{task.__module__}.{task.__name__}"))

    return run


def process_due(name: str, due: Iterable[T], step: Callable[[T], bool | None], seconds: float = SECONDS) -> bool:
    """Call `step` for each of `due`, and again while it says that there is more. Returns whether time ran out.

    A step locks its rows and reads them again, since another tick may have got there first. One that fails stays due,
    and holds up no other: a broken schedule must not keep another pump's stop waiting.
    """
    deadline = time.monotonic() + seconds
    for each in _failed_last(name, list(due)):
        has_more = True
        while has_more:
            if time.monotonic() > deadline:
                return True
            has_more = _run_step(name, step, each)
    return False


def _failed_last(name: str, due: list[T]) -> list[T]:
    """A step that fails slowly, as by a timeout, would otherwise use up the time of every tick."""
    if not (failed := _failures[name]):
        return due
    _failures[name] = {subject: failed[subject] for subject in map(str, due) if subject in failed}
    return sorted(due, key=lambda each: failed.get(str(each), -math.inf))


def process_in_groups(name: str, device_ids: list[str], step: Callable[[list[str]], None]) -> None:
    """If a group fails, its devices are tried one by one, so that the one at fault holds up no other."""
    for first in range(0, len(device_ids), GROUP_SIZE):
        group = device_ids[first : first + GROUP_SIZE]
        try:
            step(group)
        except Exception as exception:
            if sql.is_outage(exception):
                raise
            process_due(name, group, lambda device_id: step([device_id]), seconds=math.inf)


def _run_step(name: str, step: Callable[[T], bool | None], each: T) -> bool:
    try:
        has_more = bool(step(each))
    except Exception as exception:
        if sql.is_outage(exception):
            raise
        log.exception("The tick for %s failed on %s", name, each)
        _failures[name][str(each)] = time.monotonic()
        _alert(name, str(each), exception)
        return False
    if failed := _failures[name]:
        failed.pop(str(each), None)
    return has_more


def _alert(name: str, subject: str, exception: Exception) -> None:
    error = Error.of(exception, "TICK_ERROR")
    publish_throttled(events.TickFailed(Cause(), error, tick=name, subject=subject[:100]), tick=name)
