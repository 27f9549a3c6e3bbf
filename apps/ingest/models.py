from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Created
from apps.core.partitions import PartitionTimeField
from apps.devices.models import Device


class PacketKey(models.Model):
    """Identifies a packet, so that a resent one is recognised. It uses only what the packet says, and no setting."""

    pk = models.CompositePrimaryKey("claimed_time", "fingerprint")
    claimed_time = PartitionTimeField(help_text="Read as UTC if it has no offset; 1970 if it is unusable.")
    fingerprint = models.BigIntegerField()
    create_time = models.DateTimeField()
    copies = models.IntegerField()

    class Meta:
        db_table = "packet_keys"


class LocalStamps(Created):
    """A device whose firmware prints local time and appends a Z."""

    device = models.OneToOneField(Device, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    firmware = models.CharField(max_length=32, null=True, help_text="The version that does so.")
    doubt_time = models.DateTimeField(null=True, help_text="When a stamp of it came that was on time as UTC.")
    doubt_lag = models.FloatField(default=0, help_text="How many seconds old that stamp was.")

    class Meta:
        db_table = "local_stamps"


class RefusedPacket(Created):
    """A refused packet from an admitted sender, or for a registered device, kept for inspection."""

    class KnownBy(models.TextChoices):
        TOKEN = "token"
        SIM = "sim"

    device_id = models.CharField(_("device id"), max_length=21, null=True)
    address = models.GenericIPAddressField(_("address"), null=True)
    error_code = models.CharField(_("error code"), max_length=40)
    message = models.CharField(_("message"), max_length=1000)
    body = models.BinaryField(help_text="Its first 16 KiB.")
    new_iccid = models.CharField(
        _("new ICCID"),
        max_length=32,
        null=True,
        help_text=_("The SIM that it names, while that change waits for staff to confirm it."),
    )
    sender_device_id = models.CharField(max_length=21, null=True, help_text="Whose token or SIM came with it.")
    known_by = models.CharField(max_length=5, choices=KnownBy, blank=True, db_default="")

    class Meta:
        db_table = "refused_packets"
        verbose_name = _("refused packet")
        verbose_name_plural = _("refused packets")

    def __str__(self) -> str:
        return self.error_code
