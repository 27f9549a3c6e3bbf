from django.db import models

from apps.core.models import Updated


class Archive(Updated):
    """A Parquet file with one day or month of one table."""

    table = models.CharField(max_length=63)
    start_time = models.DateTimeField()
    end_time = models.DateTimeField()
    file = models.CharField(max_length=300, unique=True)
    rows = models.BigIntegerField()
    size = models.BigIntegerField(help_text="In bytes.")
    sha256 = models.CharField("SHA-256", max_length=64)
    fingerprint = models.CharField(max_length=60, help_text="Of the rows in the database, when they were written out.")
    purge_time = models.DateTimeField(null=True, help_text="When its rows left the database.")
    restore_time = models.DateTimeField(null=True, help_text="When they last came back.")

    class Meta:
        db_table = "archives"

    def __str__(self) -> str:
        return self.file
