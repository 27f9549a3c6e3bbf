import threading
import time
from collections import defaultdict
from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from apps.core import outbox
from apps.core.models import DeadLetter, LoggedEvent, Topic

KEPT_DAYS = {Topic.EVENT: 7, Topic.ERROR: 14, Topic.INTEGRATION: 30, Topic.ALERTS: 90}
DEAD_LETTER_DAYS = 30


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


@shared_task
def expire_events() -> None:
    now = timezone.now()
    for topic, days in KEPT_DAYS.items():
        LoggedEvent.objects.filter(topic=topic, create_time__lt=now - timedelta(days)).delete()
    DeadLetter.objects.filter(create_time__lt=now - timedelta(DEAD_LETTER_DAYS)).delete()
