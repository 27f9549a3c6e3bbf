from typing import NamedTuple


class Route(NamedTuple):
    """A subscriber: a worker of the queue `qapu.<service>` calls `handler` with the envelope."""

    service: str
    handler: str
    only_if: str | None = None  # a field of the event's data that must be true
