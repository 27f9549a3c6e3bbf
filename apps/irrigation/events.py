from datetime import datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class Updated(Event, name="irrigation.updated.v1", service="irrigation"):
    """A device's irrigations and outages were worked out again, for the local days from `start` up to `end`."""

    start: datetime
    end: datetime


class Failed(Event, name="irrigation.failed.v1", service="irrigation", topic=Topic.ALERTS):
    meaning = gettext_noop(
        "A device's irrigations cannot be worked out. Until they can, its charges and reports are out of date, and no "
        "statement that includes it can be issued. Qapu tries again every minute."
    )
    device: str


class Assigned(Event, name="irrigation.assigned.v1", service="irrigation", topic=Topic.AUDIT):
    """A manager has said whom an irrigation was for. Each share has its `start`, `user` and `field`."""

    irrigation: int
    old: list[dict[str, object]]
    new: list[dict[str, object]]
    by: int
