from datetime import datetime
from decimal import Decimal
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.commands.models import FIELD_LENGTH, Source
from apps.core.models import Created, Updated
from apps.devices.field_errors import field_error
from apps.devices.models import Device, Input, device_reference
from apps.telemetry.shares import LONGEST_GAP

AT_PANEL = "panel"
PLACES = Decimal("0.000001")  # of a spell's amounts, so that rounding adds up to nothing in a season


def amount_field(label: Any, **options: Any) -> Any:
    return models.DecimalField(label, max_digits=24, decimal_places=6, **options)


class Episode(Updated):
    """A stretch of device time for which a pump was in one state. After a swap, it goes on with the new device."""

    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="+", db_index=False)
    start_time = models.DateTimeField(_("start time"))
    end_time = models.DateTimeField(_("end time"))
    start_is_uncertain = models.BooleanField(_("start is uncertain"))
    end_is_uncertain = models.BooleanField(_("end is uncertain"))
    last_seen = models.DateTimeField(_("last seen"), help_text=_("The time of the last packet that showed it."))
    is_open = models.BooleanField(_("is open"), help_text=_("The pump's newest packet still shows it."))

    class Meta:
        abstract = True
        indexes = [
            models.Index(fields=["device", "end_time"], name="%(class)s_by_end"),
            models.Index(fields=["start_time"], name="%(class)s_by_start"),
        ]


class EndReason(models.TextChoices):
    ASKED = "asked", _("Someone asked for a stop")
    PLANNED = "planned", _("Planned stop")
    PROTECTION = "protection", _("A protection stopped it")
    POWER_CUT = "power_cut", _("Power cut or lost phase")
    RELAY = "relay", _("A relay tripped")
    PANEL = "panel", _("Stopped at the control panel")
    LOST_CONTACT = "lost_contact", _("Contact was lost")


class Irrigation(Episode):
    """A stretch of time in which a pump ran. Its figures are the sums of its spells."""

    ending = models.CharField(max_length=16, editable=False, help_text="What the packet after it showed.")
    end_reason = models.CharField(_("end reason"), max_length=12, choices=EndReason)
    source = models.CharField(
        _("source"), max_length=10, choices=Source, blank=True, help_text=_("Empty for a start at the control panel.")
    )
    started_by = models.ForeignKey(User, models.SET_NULL, verbose_name=_("started by"), null=True, related_name="+")

    class Meta(Episode.Meta):
        db_table = "irrigations"
        verbose_name = _("irrigation")
        verbose_name_plural = _("irrigations")

    def __str__(self) -> str:
        start = timezone.localtime(self.start_time, self.device.zone)
        return f"{self.device}, {start:%Y-%m-%d %H:%M}"

    @property
    def started_from(self) -> str:
        """Empty if no command began it and its start was not seen."""
        return self.source or ("" if self.start_is_uncertain else AT_PANEL)

    def is_running(self, now: datetime) -> bool:
        """An open irrigation is stored as if contact had been lost, which is true once the device has been silent."""
        return self.is_open and now - self.last_seen <= LONGEST_GAP


class Spell(models.Model):
    """A part of an irrigation with one device, local day, owner, site, member and field.

    A day's spells are replaced whenever something in that day changes, so nothing may refer to one.
    """

    irrigation = models.ForeignKey(Irrigation, models.CASCADE, related_name="spells")
    device = device_reference()
    start_time = models.DateTimeField(_("start time"))
    end_time = models.DateTimeField(_("end time"))
    user = models.ForeignKey(User, models.SET_NULL, verbose_name=_("for user"), null=True, related_name="spells")
    field = models.CharField(_("field"), max_length=FIELD_LENGTH, blank=True)
    seconds = amount_field(_("seconds"))
    kwh = amount_field(_("energy (kWh)"), null=True)
    estimated_kwh = amount_field(_("estimated part (kWh)"))
    m3 = amount_field(_("water (m³)"), null=True)
    estimated_m3 = amount_field(_("estimated part (m³)"))
    nameplate_m3 = amount_field(_("from the nameplate (m³)"), default=0)  # It is in `estimated_m3`, and in no window.

    class Meta:
        db_table = "irrigation_spells"
        verbose_name = _("part")
        verbose_name_plural = _("parts")
        indexes = [models.Index(fields=["device", "start_time"])]

    def __str__(self) -> str:
        return self.field

    @property
    def span(self) -> tuple[str, datetime, datetime]:
        return self.device_id, self.start_time, self.end_time


class Assignment(Updated):
    """A manager's word on whom a pump ran for. It is kept by time, as late packets can join or divide irrigations."""

    device = models.ForeignKey(Device, models.CASCADE, related_name="+", db_index=False)
    start_time = models.DateTimeField()
    end_time = models.DateTimeField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    field = models.CharField(max_length=FIELD_LENGTH, blank=True)

    class Meta:
        db_table = "irrigation_assignments"
        indexes = [models.Index(fields=["device", "end_time"])]
        default_permissions = ()


class RunInputFailure(models.Model):
    """A time for which a device's run input was broken. It has no end while `running` is in `failed_inputs`."""

    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="+")
    start_time = models.DateTimeField(_("start time"))
    end_time = models.DateTimeField(_("end time"), null=True)

    class Meta:
        db_table = "run_input_failures"
        verbose_name = _("broken run input")
        verbose_name_plural = _("broken run inputs")

    def __str__(self) -> str:
        return str(self.device)

    def clean(self) -> None:
        now = timezone.now()
        if self.end_time and self.end_time > now:
            raise field_error("end_time", _("It is in the future."), code="future")
        if self.start_time and self.start_time >= (self.end_time or now):
            raise field_error("start_time", _("It must be in the past, and before the end."), code="after_end")


class Outage(Episode):
    """A power cut or a lost phase, from the packet that showed it to the one that showed the supply back."""

    class Kind(models.TextChoices):
        POWER_CUT = "power_cut", _("Power cut")
        LOST_PHASE = "lost_phase", _("Lost phase")

    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    phases = ArrayField(
        models.CharField(max_length=16, choices=Input),
        verbose_name=_("phases"),
        help_text=_("Those that were missing at its start."),
    )

    class Meta(Episode.Meta):
        db_table = "outages"
        verbose_name = _("outage")
        verbose_name_plural = _("outages")

    def __str__(self) -> str:
        return f"{self.device}: {self.get_kind_display()}"


class DayTotal(models.Model):
    """A device's amounts of one local day. It holds no price, so a change of tariff never makes it wrong."""

    pk = models.CompositePrimaryKey("device_id", "day")
    device = device_reference()
    day = models.DateField()
    start_time = models.DateTimeField(help_text="Nothing of the day's amounts lies before it.")
    end_time = models.DateTimeField(help_text="Nothing of the day's amounts lies after it.")
    estimated_kwh = models.FloatField()
    lagging_kvarh = models.FloatField()
    leading_kvarh = models.FloatField()
    m3 = models.FloatField(null=True, help_text="Null if no water was measured.")
    estimated_m3 = models.FloatField()
    kwh_until = ArrayField(models.FloatField(), help_text="From midnight up to 00:30, 01:00, ... 24:00 by the clock.")

    class Meta:
        db_table = "report_days"
        default_permissions = ()


class Outdated(Created):
    """A range of a device's time, with both its ends, whose irrigations and outages must be worked out again."""

    device = device_reference()
    since = models.DateTimeField()
    until = models.DateTimeField()
    is_history = models.BooleanField(help_text="It waits until new packets have been dealt with.")
    failed_time = models.DateTimeField(null=True, help_text="When its device's update last failed.")

    class Meta:
        db_table = "irrigation_backlog"
        indexes = [models.Index(fields=["device"])]
        default_permissions = ()
