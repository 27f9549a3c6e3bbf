from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models

from apps.core.models import Created


class Change(Created):
    """The rows that one statement has changed, for the stream of live state. Only triggers write these."""

    KEPT = timedelta(minutes=10)

    transaction_id = models.BigIntegerField(db_index=True)
    subject = models.TextField()  # The migration `triggers` lists them.
    keys = ArrayField(models.TextField())

    class Meta:
        db_table = "live_changes"
        default_permissions = ()


class SpentTicket(Created):
    """A ticket that has opened a stream, and so opens no other."""

    nonce = models.UUIDField(primary_key=True)

    class Meta:
        db_table = "live_spent_tickets"
        default_permissions = ()
