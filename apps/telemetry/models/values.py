from collections.abc import Mapping

from django.db import models

from apps.core.models import Updated
from apps.core.partitions import PartitionTimeField
from apps.devices.models import Device, device_reference
from apps.telemetry import catalogue


class StreamRow(models.Model):
    # In a block, the fractions of a second would take more space than the row's values.
    create_time = models.DateTimeField(
        db_default=models.Func(template="CURRENT_TIMESTAMP(0)", output_field=models.DateTimeField()), editable=False
    )
    device_time = PartitionTimeField()
    stream_id = models.BigIntegerField()
    device = device_reference()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"Stream {self.stream_id}"


class GenericRow(StreamRow):
    pk = models.CompositePrimaryKey("device_id", "device_time", "stream_id", "variable")
    variable = models.CharField(max_length=64, db_collation="C")
    value = models.FloatField()

    class Meta:
        abstract = True


class Measurement(GenericRow):
    """A calibrated value that has no column in a segment's table."""

    class Meta:
        db_table = "measurements"


class Synthesis(GenericRow):
    """A derived value that has no column in a segment's table."""

    class Meta:
        db_table = "synthesis"


def _segment_tables(
    prefix: str, description: str, entries: Mapping[str, catalogue.Entry], segments: str
) -> dict[type[StreamRow], list[str]]:
    """Make a model for each segment, with a row a stream and a column a variable. Return them with their variables."""
    tables = {}
    for segment in segments.split():
        variables = [name for name, entry in entries.items() if entry.segment == segment]
        attributes = {
            "__module__": __name__,
            "__doc__": f"A stream's {description} values of the {segment} segment, a column a variable.",
            "Meta": type("Meta", (), {"db_table": f"{prefix}_{segment}"}),
            "pk": models.CompositePrimaryKey("device_id", "device_time", "stream_id"),
            **{variable.lower(): models.FloatField(null=True) for variable in variables},
        }
        tables[type(f"{segment.title()}{prefix.title()}", (StreamRow,), attributes)] = variables
    return tables


MEASURED_TABLES = _segment_tables(
    "measurements",
    "calibrated",
    catalogue.MEASURED,
    "voltage current power energy device register environment water location",
)
DERIVED_TABLES = _segment_tables("synthesis", "derived", catalogue.DERIVED, "voltage current power energy")


class LatestValues(Updated):
    """Each variable's newest value, for one device."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    content = models.BinaryField(help_text="MessagePack: for each variable, its time and value.")

    class Meta:
        db_table = "latest_values"
