from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Created, Updated
from apps.core.partitions import PartitionTimeField
from apps.devices.models import device_reference


class StoredRecipe(Created):
    """The device settings, profiles, ranges and formulas of some streams. Its id is a hash of them."""

    id = models.BigIntegerField(_("id"), primary_key=True)
    content = models.JSONField()

    class Meta:
        db_table = "recipes"
        verbose_name = _("recipe")
        verbose_name_plural = _("recipes")

    def __str__(self) -> str:
        return _("Recipe {}").format(self.pk)


class CounterReading(Updated):
    """A running total as a packet carried it, what was booked at it, and the counter's state afterwards."""

    pk = models.CompositePrimaryKey("device_id", "energy", "device_time", "stream_id")
    device_time = PartitionTimeField()
    stream_id = models.BigIntegerField()
    amount = models.FloatField(null=True)
    device = device_reference()
    energy = models.CharField(max_length=4, db_collation="C")
    parts = ArrayField(models.FloatField(null=True), help_text="Before scaling: a total, or three phases.")
    scales = ArrayField(models.FloatField())
    max_rate = models.FloatField(null=True, help_text="The highest rise an hour. Empty under a recipe of version 1.")
    is_partial = models.BooleanField(db_default=False)
    state = models.BinaryField(help_text="MessagePack: the high-water mark and the levels in doubt.")

    class Meta:
        db_table = "counter_readings"


class LargeAmount(Updated):
    """An interval amount that is too large for ten minutes, so that its verdict depends on the reading before it."""

    pk = models.CompositePrimaryKey("device_id", "device_time", "stream_id", "energy")
    device_time = models.DateTimeField()
    stream_id = models.BigIntegerField()
    since = models.DateTimeField(null=True, help_text="The time of the previous reading, if there is one.")
    device = device_reference()
    energy = models.CharField(max_length=4, db_collation="C")

    class Meta:
        db_table = "large_amounts"
