"""Side effects are rows first: written with the decision, then claimed, done and recorded by a worker."""

import logging
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from celery import signature
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from apps.core import redis_link, sql
from apps.core.envelope import Envelope, Error
from apps.core.models import DeadLetter, OutboxMessage

log = logging.getLogger(__name__)

BACKOFF = [timedelta(seconds=seconds) for seconds in (5, 30, 120)]
LEASE = timedelta(seconds=130)  # outlasts a task's time limit, so only a dead worker's claim runs out


def add(messages: Sequence[tuple[str, str, dict[str, Any]]]) -> None:
    """Queue (service, handler, envelope) triples."""
    if messages:
        now = timezone.now()
        rows = [OutboxMessage(service=s, handler=handler, envelope=e, due_time=now) for s, handler, e in messages]
        OutboxMessage.objects.bulk_create(rows)
        transaction.on_commit(lambda: wake({row.service for row in rows}))


def wake(services: Iterable[str]) -> None:
    for service in services:
        redis_link.enqueue(signature("apps.core.tasks.deliver", args=(service,), queue=f"qapu.{service}", expires=60))


def services_with_work() -> set[str]:
    return set(OutboxMessage.objects.filter(due_time__lte=timezone.now()).values_list("service", flat=True).distinct())


def deliver_next(service: str) -> bool:
    """Deliver the service's oldest due message, if it has one."""
    if not (message := _claim(service)):
        return False
    if message.attempts > len(BACKOFF) + 1:
        _give_up(message, Error("WORKER_LOST", "The worker died on its last try.", retryable=True))
        return True
    try:
        import_string(message.handler)(msgspec.convert(message.envelope, Envelope))
    except Exception as exception:
        log.exception("%s failed", message.handler)
        _record_failure(message, exception)
    else:
        message.delete()
    return True


@transaction.atomic
def _claim(service: str) -> OutboxMessage | None:
    now = timezone.now()
    due = OutboxMessage.objects.filter(service=service, due_time__lte=now).order_by("due_time", "id")
    if message := due.select_for_update(skip_locked=True).first():
        message.attempts += 1
        message.due_time = now + LEASE
        message.save()
    return message


def _record_failure(message: OutboxMessage, exception: Exception) -> None:
    error = Error.of(exception, "HANDLER_ERROR")
    if sql.is_outage(exception):
        message.attempts -= 1
    elif not error.retryable or message.attempts > len(BACKOFF):
        _give_up(message, error)
        return
    message.due_time = timezone.now() + BACKOFF[max(message.attempts - 1, 0)]
    message.save()


@transaction.atomic
def _give_up(message: OutboxMessage, error: Error) -> None:
    envelope = msgspec.convert(message.envelope, Envelope)
    DeadLetter.of(message.service, message.handler, envelope, error).save()
    message.delete()


@transaction.atomic
def replay(letters: QuerySet[DeadLetter]) -> int:
    """Give dead letters back to their handlers, with all their tries."""
    taken = list(letters.select_for_update().order_by("id"))
    add([(letter.service, letter.handler, letter.envelope) for letter in taken])
    DeadLetter.objects.filter(id__in=[letter.id for letter in taken]).delete()
    return len(taken)
