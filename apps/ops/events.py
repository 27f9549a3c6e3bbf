from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class Purged(Event, name="retention.purged.v1", service="retention", topic=Topic.AUDIT):
    """Archived rows were removed from the database."""

    file: str
    rows: int


class Restored(Event, name="retention.restored.v1", service="retention", topic=Topic.AUDIT):
    """An archive's rows were brought back."""

    file: str
    rows: int


class Failed(Event, name="retention.failed.v1", service="retention", topic=Topic.ALERTS):
    meaning = gettext_noop("A compaction, archive, purge or restore did not finish, or found damage.")
    command: str
