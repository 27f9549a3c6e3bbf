from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.translation import gettext_lazy as _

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


class PendingRecord(models.Model):
    """What could not be appended to a device's chain yet. `pending.py` explains its seal."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    content = models.BinaryField()
    seal = models.CharField(max_length=64)

    class Meta:
        db_table = "ledger_pending"


class Head(Updated):
    """Where a device's chain begins and ends, signed."""

    device = models.OneToOneField(Device, models.CASCADE, verbose_name=_("device"), primary_key=True, related_name="+")
    sequence = models.IntegerField(_("entries"), default=0)
    hash = models.BinaryField(default=hashing.ORIGIN)
    start_sequence = models.IntegerField(default=0, help_text="How many of its first entries retention has removed.")
    start_hash = models.BinaryField(default=hashing.ORIGIN)
    kept_since = models.DateTimeField(
        default=hashing.EPOCH, help_text="Retention has removed values or entries before."
    )
    days_since = models.DateTimeField(default=hashing.EPOCH, help_text="Retention has removed windows before.")
    key = models.CharField(_("key"), max_length=16)
    signature = models.BinaryField()

    class Meta:
        db_table = "ledger_heads"
        verbose_name = _("ledger")
        verbose_name_plural = _("ledgers")

    def __str__(self) -> str:
        return _("Ledger of {}").format(self.device_id)


class Pair(models.Model):
    """The evidence that a user was last issued for a device, kept so that its page and its file are the same issue."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    asked = models.CharField(max_length=200, help_text="The period and the nominal voltage, as they were asked for.")
    issued = models.DateTimeField()
    fetched = ArrayField(models.CharField(max_length=4), help_text="The file, and the page in each language.")
    content = models.BinaryField(help_text="The signed file, deflated.")

    class Meta:
        db_table = "evidence_pairs"
        constraints = [models.UniqueConstraint(fields=["user", "device"], name="one_pair_a_user_and_device")]
