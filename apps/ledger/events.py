from datetime import datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class Committed(Event, name="ledger.committed.v1", service="ledger"):
    """Entries were appended to a chain, and its head was signed."""

    sequence: int
    hash: str


class Failed(Event, name="ledger.failed.v1", service="ledger", topic=Topic.ALERTS):
    meaning = gettext_noop("The ledger could not append or sign entries as it should.")


class KeyRotated(Event, name="ledger.key.rotated.v1", service="ledger", topic=Topic.AUDIT):
    """The ledger has a new signing key."""

    key: str
    by: str


class EvidenceIssued(Event, name="ledger.evidence.issued.v1", service="ledger", topic=Topic.AUDIT):
    """An evidence file was signed."""

    start: datetime
    end: datetime
    by: int
    sha256: str
