from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Created, Updated
from apps.core.partitions import PartitionTimeField
from apps.devices.models import device_reference
from apps.telemetry import packing


class RawPacket(Created):
    """A packet's bytes as they arrived; `create_time` is the time of receipt."""

    device_time = PartitionTimeField(_("device time"))
    trace_id = models.UUIDField(_("trace id"))
    device = device_reference()
    clock_flagged = models.BooleanField(
        _("clock flagged"), help_text=_("The claimed time was unusable, so the time of receipt is used.")
    )
    claimed_time = models.CharField(
        _("claimed time"), max_length=64, null=True, help_text=_("Only for a flagged clock.")
    )
    address = models.GenericIPAddressField(_("address"), null=True)
    body = models.BinaryField(help_text="Deflated; `content` gives it back byte for byte.")

    class Meta:
        db_table = "raw_data"
        verbose_name = _("packet")
        verbose_name_plural = _("packets")
        indexes = [models.Index(fields=["device", "device_time"])]

    def __str__(self) -> str:
        return _("Packet {}").format(self.pk)

    @property
    def content(self) -> bytes:
        return packing.unpack(self.body)


class Stream(Created):
    """A packet that has entered the chain, and the recipe that was applied to it."""

    stream_id = models.BigAutoField(primary_key=True)
    raw_id = models.BigIntegerField(db_index=True)
    device_time = PartitionTimeField()
    stream_time = models.DateTimeField(help_text="The time of receipt.")
    recipe_id = models.BigIntegerField()
    device = device_reference()
    message_type = models.CharField(max_length=32, null=True)

    class Meta:
        db_table = "streams"


class SensorFault(Updated):
    """The newest fault code of a device's sensor. It is shown until the sensor gives a newer reading."""

    pk = models.CompositePrimaryKey("device_id", "variable")
    device = device_reference()
    variable = models.CharField(max_length=64)
    code = models.FloatField()
    device_time = models.DateTimeField()

    class Meta:
        db_table = "sensor_faults"
