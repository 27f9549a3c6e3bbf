from django.db import models

from apps.core.models import Created, Updated
from apps.core.partitions import PartitionTimeField
from apps.devices.models import Device, device_reference


class ImportedInterval(Created):
    """An imported amount that belongs to the time after its reading, up to `end_time` or the next reading."""

    pk = models.CompositePrimaryKey("device_id", "variable", "device_time")
    device = device_reference()
    variable = models.CharField(max_length=64, db_collation="C")
    device_time = PartitionTimeField()
    end_time = models.DateTimeField()

    class Meta:
        db_table = "imported_intervals"


class CatchUp(Created):
    """The part of a counter's amount that a failed phase used since `start_time`, when it was last read."""

    pk = models.CompositePrimaryKey("device_id", "variable", "device_time", "stream_id", "start_time")
    device = device_reference()
    variable = models.CharField(max_length=64, db_collation="C")
    device_time = models.DateTimeField()
    stream_id = models.BigIntegerField()
    start_time = models.DateTimeField()
    amount = models.FloatField()

    class Meta:
        db_table = "catch_ups"


class AmountExtents(Updated):
    """When a device's readings of each amount begin and end. It spares new packets the search for the one before."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    content = models.BinaryField(help_text="MessagePack: for each amount, two times.")

    class Meta:
        db_table = "amount_extents"
