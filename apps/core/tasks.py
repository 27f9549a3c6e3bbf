import threading
import time
from collections import defaultdict

from celery import shared_task

from apps.core import outbox

# Half of the worker's threads, so that partners that hang cannot keep an alarm's mail waiting.
_room: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(12))


@shared_task
def deliver(service: str) -> None:
    if not (room := _room[service]).acquire(blocking=False):
        return  # the threads that are at work go on to the other jobs
    deadline = time.monotonic() + 1
    try:
        while outbox.deliver_next(service):
            if time.monotonic() > deadline:  # let the queue's other tasks have a turn
                break
        else:
            return
    finally:
        room.release()
    outbox.wake([service])


@shared_task
def wake_outbox() -> None:
    outbox.wake(outbox.services_with_work())
