from django.db import models

from apps.core.models import Updated
from apps.core.partitions import PartitionTimeField
from apps.devices.models import Device, device_reference
from apps.ledger import hashing


class Entry(models.Model):
    """A link of a device's chain. It holds the hash of its values, which themselves stay in their tables."""

    pk = models.CompositePrimaryKey("device_id", "sequence", "create_time")
    create_time = PartitionTimeField()
    device_time = models.DateTimeField()
    subject = models.BigIntegerField(help_text="The stream id, or the day as YYYYMMDD.")
    sequence = models.IntegerField()
    device = device_reference()
    kind = models.CharField(max_length=10)
    digest = models.BinaryField()
    hash = models.BinaryField()
    replaced = models.BinaryField(null=True, help_text="MessagePack: the values that a correction replaced.")

    class Meta:
        db_table = "ledger_transactions"

    def __str__(self) -> str:
        return f"Entry {self.sequence} of {self.device_id}"


class Head(Updated):
    """Where a device's chain begins and ends, signed."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    sequence = models.IntegerField("entries", default=0)
    hash = models.BinaryField(default=hashing.ORIGIN)
    start_sequence = models.IntegerField(default=0, help_text="How many of its first entries retention has removed.")
    start_hash = models.BinaryField(default=hashing.ORIGIN)
    kept_since = models.DateTimeField(
        default=hashing.EPOCH, help_text="Retention has removed values or entries before."
    )
    days_since = models.DateTimeField(default=hashing.EPOCH, help_text="Retention has removed windows before.")
    key = models.CharField(max_length=16)
    signature = models.BinaryField()

    class Meta:
        db_table = "ledger_heads"
        verbose_name = "ledger"

    def __str__(self) -> str:
        return f"Ledger of {self.device_id}"
