import threading
import time
from functools import cache

from celery import shared_task

from apps.core import outbox, ticks


@cache
def _free_threads(service: str) -> threading.Semaphore:
    return threading.Semaphore(outbox.threads_of(service))


@shared_task
def deliver(service: str) -> None:
    if not (threads := _free_threads(service)).acquire(blocking=False):
        return  # the threads that are at work go on to the other jobs
    deadline = time.monotonic() + 1  # then the queue's other tasks get a turn
    has_more = True
    try:
        while has_more and time.monotonic() < deadline:
            has_more = outbox.deliver_next(service)
    finally:
        threads.release()
    if has_more:
        outbox.wake([service])


@shared_task
@ticks.tick
def wake_outbox() -> None:
    outbox.wake(outbox.services_with_work())
