from datetime import datetime

from apps.core.models import Topic
from apps.core.publishing import Event


class Updated(Event, name="irrigation.updated.v1", service="irrigation"):
    """A device's irrigations and outages were worked out again, for the local days from `start` up to `end`."""

    start: datetime
    end: datetime


class Assigned(Event, name="irrigation.assigned.v1", service="irrigation", topic=Topic.AUDIT):
    """A manager has said whom an irrigation was for. Each share has its `start`, `user` and `field`."""

    irrigation: int
    old: list[dict[str, object]]
    new: list[dict[str, object]]
    by: int
