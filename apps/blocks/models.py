from django.db import models

from apps.core.models import Created


class Block(Created):
    """Rows of one table, one device and one month, which have left that table. A block is replaced, never changed."""

    table_name = models.CharField(max_length=63, db_collation="C")
    device_id = models.CharField(max_length=21, db_collation="C", help_text="Empty for a table without devices.")
    first_time = models.DateTimeField(help_text="The rows are in the order of the time that partitions their table.")
    last_time = models.DateTimeField()
    lowest_id = models.BigIntegerField(null=True, help_text="Only for a table with an `id`.")
    highest_id = models.BigIntegerField(null=True)
    rows = models.IntegerField()
    checksum = models.BinaryField(help_text="The SHA-256 of the content.")
    content = models.BinaryField(help_text="A Parquet file with the table's columns, except those that are all null.")

    class Meta:
        db_table = "blocks"
        indexes = [
            models.Index(fields=["device_id", "table_name", "last_time", "first_time"], name="blocks_of_device"),
            models.Index(fields=["table_name", "last_time"], name="blocks_of_table"),
        ]

    def __str__(self) -> str:
        return f"Block {self.pk} ({' '.join(filter(None, [self.table_name, self.device_id]))} {self.first_time:%Y-%m})"
