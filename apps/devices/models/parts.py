from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Created, Updated
from apps.devices.models.device import Device


def unique_while_open(field: str, table: str) -> models.UniqueConstraint:
    return models.UniqueConstraint(fields=[field], condition=models.Q(end_time=None), name=f"{table}_open_{field}")


class Modem(Updated):
    """A cellular modem."""

    imei = models.CharField("IMEI", primary_key=True, max_length=32)
    firmware = models.CharField(_("firmware"), max_length=32, null=True)

    class Meta:
        db_table = "modems"
        verbose_name = _("modem")
        verbose_name_plural = _("modems")

    def __str__(self) -> str:
        return self.imei


class Sim(Updated):
    """A SIM card."""

    class Status(models.TextChoices):
        ACTIVE = "active", _("Active")
        SUSPENDED = "suspended", _("Suspended")
        RETIRED = "retired", _("Retired")

    iccid = models.CharField(
        "ICCID",
        primary_key=True,
        max_length=32,
        validators=[RegexValidator(r"^[0-9]{10,22}\Z", _("An ICCID is 10 to 22 digits."))],
    )
    static_ip = models.GenericIPAddressField(
        _("static address"),
        null=True,
        blank=True,
        unique=True,
        unpack_ipv4=True,
        help_text=_("In a device network, this SIM's packets must come from here."),
    )
    status = models.CharField(
        _("status"),
        max_length=9,
        choices=Status,
        default=Status.ACTIVE,
        help_text=_("An active one with a static address is pinged."),
    )

    class Meta:
        db_table = "sims"
        verbose_name = "SIM"
        verbose_name_plural = _("SIMs")

    def __str__(self) -> str:
        return self.iccid


class Firmware(Created):
    """A version of the device firmware."""

    version = models.CharField(primary_key=True, max_length=32)

    class Meta:
        db_table = "firmwares"


class Assignment(Updated):
    device = models.ForeignKey(Device, models.CASCADE, related_name="%(class)ss")
    start_time = models.DateTimeField()
    end_time = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.device)


class ModemAssignment(Assignment):
    """The time that a modem spent in a device. The current one has no end."""

    modem = models.ForeignKey(Modem, models.PROTECT)

    class Meta:
        db_table = "modem_assignments"
        constraints = [
            unique_while_open("device", "modem_assignments"),
            unique_while_open("modem", "modem_assignments"),
        ]


class SimAssignment(Assignment):
    """The time that a SIM spent in a device. The current one has no end."""

    sim = models.ForeignKey(Sim, models.PROTECT, verbose_name="SIM")

    class Meta:
        db_table = "sim_assignments"
        verbose_name = "SIM assignment"
        constraints = [unique_while_open("device", "sim_assignments"), unique_while_open("sim", "sim_assignments")]


class FirmwareAssignment(Assignment):
    """The time that a device ran a firmware. The current one has no end."""

    firmware = models.ForeignKey(Firmware, models.PROTECT)

    class Meta:
        db_table = "firmware_assignments"
        constraints = [unique_while_open("device", "firmware_assignments")]


class InventoryReport(Updated):
    """The device time at which a device last named each part. An older packet changes none."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    modem_time = models.DateTimeField(null=True)
    sim_time = models.DateTimeField(null=True)
    firmware_time = models.DateTimeField(null=True)

    class Meta:
        db_table = "inventory_reports"
