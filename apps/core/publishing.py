"""Declaring and publishing events. Each app declares its own in its `events.py`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from apps.core import outbox
from apps.core.envelope import Cause, Envelope, Error, Meta
from apps.core.models import LoggedEvent, Topic
from apps.core.routes import AT_ONCE, Route

CATALOGUE: dict[str, "Event"] = {}


@dataclass(frozen=True)
class Event:
    name: str
    service: str
    topic: Topic | None  # None for a routine success, which is stored only for its subscribers
    meaning: str

    def __post_init__(self) -> None:
        CATALOGUE[self.name] = self

    @property
    def routes(self) -> list[Route]:
        return settings.QAPU_EVENT_ROUTES.get(self.name, [])

    @property
    def is_wanted(self) -> bool:
        return bool(self.topic or self.routes)

    def __call__(
        self, cause: Cause, /, error: Error | None = None, process_ms: int | None = None, **data: Any
    ) -> Envelope:
        meta = Meta(cause.trace_id, self.service, timezone.now(), process_ms)
        return Envelope(self.name, meta, cause.context, data, error)


def publish(*envelopes: Envelope) -> None:
    publish_all(envelopes)


def publish_throttled(envelope: Envelope, quiet: timedelta = timedelta(hours=1), **same: object) -> None:
    """For a standing problem: unless it was logged within `quiet`, with this error and the `same` data."""
    recent = LoggedEvent.objects.filter(
        topic=CATALOGUE[envelope.event].topic or "",
        create_time__gt=envelope.meta.produced_at - quiet,
        event=envelope.event,
        envelope__contains={"data": same, "error": envelope.error and {"code": envelope.error.code}},
    )
    if not recent.exists():
        publish(envelope)


def publish_all(envelopes: Iterable[Envelope]) -> None:
    """Log events and queue them for their subscribers, as part of the caller's transaction."""
    logged, routed, at_once = [], [], defaultdict(list)
    for envelope in envelopes:
        event = CATALOGUE[envelope.event]
        if event.topic:
            about = {"trace_id": envelope.meta.trace_id, "device_id": envelope.context.device_id}
            content = msgspec.to_builtins(envelope)
            time = envelope.meta.produced_at
            logged.append(LoggedEvent(topic=event.topic, event=event.name, envelope=content, create_time=time, **about))
        for route in event.routes:
            if route.only_if and not envelope.data.get(route.only_if):
                continue
            if route.service == AT_ONCE:
                at_once[route.handler].append(envelope)
            else:
                routed.append(outbox.Job(route.service, route.handler, envelope))
    LoggedEvent.objects.bulk_create(logged)
    outbox.add(*routed)
    for handler, heard in at_once.items():
        import_string(handler)(heard)
