"""Events. An app declares its own in `events.py`, and subscribes to those of lower apps in `handlers.py`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, ClassVar, TypeVar

import msgspec
from django.utils.module_loading import autodiscover_modules

from apps.core import outbox
from apps.core.models import LoggedEvent, Topic
from apps.core.payloads import Payload

EVENT_TYPES: list[type["Event"]] = []
CATALOGUE: dict[str, type["Event"]] = {}  # by name


class Event(Payload):
    """Something that has happened. A subclass without a name only shares its fields with several events."""

    topic: ClassVar[Topic | None]  # None for a routine success, which only its subscribers receive
    meaning: ClassVar[str] = ""  # Operators read an alert's meaning, so an alert sets it. Others have their docstring.

    def __init_subclass__(cls, name: str = "", service: str = "", topic: Topic | None = None) -> None:
        cls.meaning = vars(cls).get("meaning") or cls.__doc__ or ""
        super().__init_subclass__(name, service)
        cls.topic = topic
        if name:
            EVENT_TYPES.append(cls)
            CATALOGUE.setdefault(name, cls)

    @classmethod
    def is_wanted(cls) -> bool:
        """The packet's path asks this before it makes a routine event for each packet."""
        return bool(cls.topic or subscriptions_to(cls))


E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Subscription:
    handler: Callable[[Any], None]
    queue: str | None = None  # None if the handler runs in the publisher's transaction
    only_if: Callable[[Any], bool] | None = None


SUBSCRIPTIONS: dict[type[Event], list[Subscription]] = defaultdict(list)


def subscribe(
    event_type: type[E], *, queue: str, only_if: Callable[[E], bool] | None = None
) -> Callable[[Callable[[E], None]], Callable[[E], None]]:
    """Have a worker of `qapu.<queue>` call the decorated function at least once for each such event.

    The outbox stores the function's dotted name, so moving or renaming it needs a migration.
    """

    def register(handler: Callable[[E], None]) -> Callable[[E], None]:
        SUBSCRIPTIONS[event_type].append(Subscription(handler, queue, only_if))
        return handler

    return register


def subscribe_in_transaction(*event_types: type[E]) -> Callable[[Callable[[list[E]], None]], Callable[[list[E]], None]]:
    """Have the publisher call the decorated function with a list of events. It may only write to the database."""

    def register(handler: Callable[[list[E]], None]) -> Callable[[list[E]], None]:
        for event_type in event_types:
            SUBSCRIPTIONS[event_type].append(Subscription(handler))
        return handler

    return register


@cache
def import_handlers() -> None:
    autodiscover_modules("handlers")


def subscriptions_to(event_type: type[Event]) -> list[Subscription]:
    import_handlers()
    return SUBSCRIPTIONS[event_type]


def publish(*events: Event) -> None:
    publish_all(events)


def publish_throttled(event: Event, interval: timedelta = timedelta(hours=1), **same_data: object) -> None:
    """Publish an ongoing problem, unless it was logged within `interval` with the same error code and data."""
    error = {"code": event.error.code} if event.error else None
    recent = LoggedEvent.objects.filter(
        topic=event.topic or "",
        create_time__gt=event.produced_at - interval,
        event=event.name,
        envelope__contains={"data": same_data, "error": error},
    )
    if not recent.exists():
        publish(event)


def publish_all(events: Iterable[Event]) -> None:
    """Log events and pass them to their subscribers, as part of the caller's transaction."""
    logged, jobs = [], []
    by_handler = defaultdict(list)
    for event in events:
        if event.topic:
            logged.append(_log_row(event, event.topic))
        for subscription in subscriptions_to(type(event)):
            if subscription.queue is None:
                by_handler[subscription.handler].append(event)
            elif subscription.only_if is None or subscription.only_if(event):
                jobs.append(outbox.Job(subscription.queue, subscription.handler, event))
    LoggedEvent.objects.bulk_create(logged)
    outbox.add(*jobs)
    for handler, its_events in by_handler.items():
        handler(its_events)


def _log_row(event: Event, topic: Topic) -> LoggedEvent:
    return LoggedEvent(
        topic=topic,
        event=event.name,
        trace_id=event.cause.trace_id,
        device_id=event.cause.context.device_id,
        envelope=msgspec.to_builtins(event.envelope),
        create_time=event.produced_at,
    )
