"""The outbox: a side effect is first written as a row, in the transaction that decides it, and a worker then does it.

A worker holds a session lock on a job's key while it works. So jobs with one key run one at a time and in order, and
the lock of a worker that dies is free at once. A job that waits for its next try lets the others pass.

A job may name the parties that it is done for, such as a customer and a server. Each party gets only its share of the
service's threads, so however many of one party's jobs hang, threads are left for the others.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar, get_type_hints

import msgspec
from celery import signature
from django.conf import settings
from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from apps.core import locks, logs, outbound, redis_link, sql
from apps.core.envelope import Envelope, Error, Fault
from apps.core.models import DeadLetter, OutboxMessage
from apps.core.payloads import Payload
from apps.core.retries import RetryPolicy

log = logging.getLogger(__name__)
P = TypeVar("P", bound=Payload)

RETRIES = RetryPolicy(max_retries=5, wait_seconds=(5, 30, 120, 600, 1800))


@dataclass(frozen=True)
class Job(Generic[P]):
    """A worker of the queue `qapu.<service>` calls `handler(payload)`, at least once."""

    service: str
    handler: Callable[[P], None]
    payload: P
    key: str | None = None  # by default the payload's device, or else its trace
    due_time: datetime | None = None  # by default now
    parties: dict[str, str] = field(default_factory=dict)  # by the kinds in `SHARES` of qapu_project/queues.py


class Postpone(Exception):
    """Raised by a handler that wants to be called again later. It uses up no attempt."""

    def __init__(self, due_time: datetime, *, with_later_jobs: bool = False) -> None:
        self.due_time = due_time
        self.with_later_jobs = with_later_jobs  # whether the other jobs with its key wait too


def name_of(handler: Callable[..., None]) -> str:
    """What the outbox and the dead letters store. Moving or renaming a handler therefore needs a migration."""
    return f"{handler.__module__}.{handler.__name__}"


def add(*jobs: Job[Any]) -> None:
    now = timezone.now()
    messages = [
        OutboxMessage(
            service=job.service,
            handler=name_of(job.handler),
            envelope=msgspec.to_builtins(job.payload.envelope),
            key=job.key or job.payload.cause.context.device_id or job.payload.cause.trace_id,
            parties=job.parties,
            due_time=job.due_time or now,
        )
        for job in jobs
    ]
    _insert(messages, now)


def _insert(messages: list[OutboxMessage], now: datetime) -> None:
    OutboxMessage.objects.bulk_create(messages)
    if keys := {(message.service, message.key) for message in messages if message.due_time <= now}:
        transaction.on_commit(lambda: wake(_calls(Counter(service for service, _ in keys))))


def threads_of(service: str) -> int:
    return settings.QAPU_QUEUE_THREADS.get(f"qapu.{service}", 1)


def _calls(keys: Mapping[str, int]) -> list[str]:
    """Name a service once for each of its keys, up to its threads, so that a job that hangs holds up no other key."""
    return [service for service, count in keys.items() for _ in range(min(count, threads_of(service)))]


def wake(services: Iterable[str]) -> None:
    for service in services:
        redis_link.enqueue(signature("apps.core.tasks.deliver", args=(service,), queue=f"qapu.{service}", expires=60))


def _due() -> QuerySet[OutboxMessage]:
    return OutboxMessage.objects.filter(due_time__lte=timezone.now()).order_by("id")


def services_with_work() -> list[str]:
    return _calls(dict(_due().order_by().values_list("service").annotate(Count("key", distinct=True))))


def deliver_next(service: str) -> bool:
    """Do the service's oldest due job whose key no other worker has locked. Returns False if there is none."""
    due, busy_keys = _due().filter(service=service), set[str]()
    while oldest := due.exclude(key__in=busy_keys).values_list("key", "parties").first():
        key, parties = oldest
        with ExitStack() as held:
            is_ours = held.enter_context(locks.for_session(locks.Lock.OUTBOX, f"{service}:{key}"))
            if is_ours and (party := _take_shares(service, parties, held)):
                due = due.exclude(parties__contains=party)  # all its jobs at once, as it may have thousands
            elif is_ours and (message := due.filter(key=key).first()):
                envelope = msgspec.convert(message.envelope, Envelope)
                with logs.about(envelope.meta.trace_id, envelope.context.device_id):
                    result = _attempt(message, envelope)
                redis_link.tally("jobs", f"{service} {result}")
                return True
        busy_keys.add(key)
    return False


def _take_shares(service: str, parties: dict[str, str], held: ExitStack) -> dict[str, str] | None:
    """Take a thread from the share of each party. Returns the first party that has none left."""
    for kind, name in parties.items():
        threads = (f"{service}:{kind}:{name}:{number}" for number in range(settings.QAPU_THREAD_SHARES[kind]))
        if not any(held.enter_context(locks.for_session(locks.Lock.OUTBOX, thread)) for thread in threads):
            return {kind: name}
    return None


def call(handler_name: str, envelope: Envelope) -> None:
    """The annotation of a handler's parameter says which payload class to read the envelope into."""
    handler = import_string(handler_name)
    payload_type, *_ = get_type_hints(handler).values()
    handler(payload_type.from_envelope(envelope))


def _attempt(message: OutboxMessage, envelope: Envelope) -> str:
    if not RETRIES.allows_retry(message.attempts):
        _give_up(message, envelope, Error("WORKER_LOST", "The worker died on its last try.", retryable=True))
        return "failed"
    message.attempts += 1  # saved first, so that a job that kills its worker is counted too
    message.save()
    try:
        call(message.handler, envelope)
    except Postpone as postponed:
        message.attempts -= 1
        message.due_time = postponed.due_time
        message.save()
        if postponed.with_later_jobs:
            same_key = OutboxMessage.objects.filter(service=message.service, key=message.key)
            same_key.filter(due_time__lt=postponed.due_time).update(due_time=postponed.due_time)
        return "postponed"
    except Exception as exception:
        log.warning("%s failed: %s", message.handler, exception, exc_info=not isinstance(exception, Fault))
        _record_failure(message, envelope, exception)
        return "failed"
    message.delete()
    return "done"


def _record_failure(message: OutboxMessage, envelope: Envelope, exception: Exception) -> None:
    error = Error.of(exception, "HANDLER_ERROR")
    if sql.is_outage(exception):
        message.attempts -= 1  # and it stays due, so that it keeps its place
        message.save()
        raise exception
    if RETRIES.allows_retry(message.attempts, error):
        retry_after = exception.wait if isinstance(exception, outbound.Unavailable) else timedelta(0)
        message.due_time = timezone.now() + max(RETRIES.wait_after(message.attempts), retry_after)
        message.save()
    else:
        _give_up(message, envelope, error)


@transaction.atomic
def _give_up(message: OutboxMessage, envelope: Envelope, error: Error) -> None:
    letter = DeadLetter.of(message.service, message.handler, envelope, error)
    letter.key, letter.parties = message.key, message.parties
    letter.save()
    message.delete()


@transaction.atomic
def replay(letters: QuerySet[DeadLetter]) -> int:
    """Put dead letters back into the outbox, with all their tries."""
    now, taken = timezone.now(), list(letters.select_for_update().order_by("id"))
    messages = [
        OutboxMessage(
            service=letter.service,
            handler=letter.handler,
            envelope=letter.envelope,
            key=letter.key or letter.device_id or str(letter.trace_id),
            parties=letter.parties,
            due_time=now,
        )
        for letter in taken
    ]
    _insert(messages, now)
    DeadLetter.objects.filter(id__in=[letter.id for letter in taken]).delete()
    return len(taken)
