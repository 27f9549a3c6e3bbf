from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project
from apps.core.envelope import Cause
from apps.core.models import Updated
from apps.core.publishing import publish
from apps.devices import events, serials
from apps.devices.models.dictionaries import DeviceKind, ManufacturerModel

known_zones = cache(available_timezones)


def validate_serial(text: str) -> None:
    try:
        serials.checked(text)
    except ValueError as error:
        raise ValidationError(_(str(error)), code="invalid_device_id") from None


def validate_time_zone(name: str) -> None:
    if name not in known_zones() or ("/" not in name and name != "UTC"):  # PostgreSQL takes CET for a fixed offset
        raise ValidationError(_("This is not a time zone. Use an IANA name, such as Europe/Istanbul."), code="invalid")


def validate_ct_ratio(ratio: float) -> None:
    if not 0 < ratio <= 100_000:
        message = _("A CT ratio is above 0 and at most 100000; a 200/5 transformer has 40.")
        raise ValidationError(message, code="out_of_range")


def validate_max_power(kilowatts: float) -> None:
    if not 0 < kilowatts <= 1_000_000:
        raise ValidationError(_("The highest power is above 0 and at most 1000000 kW."), code="out_of_range")


def default_time_zone() -> str:
    return settings.QAPU_TIME_ZONE


class EnergyMode(models.TextChoices):
    INTERVAL = "interval", _("Interval: energy since the last packet")
    COUNTER = "counter", _("Counter: a running total")


class RainMode(models.TextChoices):
    INTERVAL = "interval", _("Interval: rain since the last packet")
    COUNTER = "counter", _("Counter: a running total")


class Input(models.TextChoices):
    RUNNING = "running", _("Pump running")
    PHASE_R = "phase_r", _("Phase R")
    PHASE_S = "phase_s", _("Phase S")
    PHASE_T = "phase_t", _("Phase T")
    THERMAL_RELAY = "thermal_relay", _("Thermal relay")
    MOTOR_PROTECTION = "motor_protection", _("Motor protection")


class Device(Updated):
    """A PowerStat, a WeatherStat or another meter."""

    device_id = models.CharField(
        _("device id"), primary_key=True, max_length=21, db_collation="C", validators=[validate_serial]
    )
    name = models.CharField(_("name"), max_length=100, blank=True)
    project = models.ForeignKey(
        Project, models.SET_NULL, verbose_name=_("project"), null=True, blank=True, related_name="devices"
    )
    model = models.ForeignKey(
        ManufacturerModel,
        models.PROTECT,
        verbose_name=_("model"),
        null=True,
        blank=True,
        limit_choices_to={"equipment_type": None},
    )
    kind = models.CharField(
        _("kind"),
        max_length=15,
        choices=DeviceKind,
        blank=True,
        db_default="",
        editable=False,
        help_text=_("From its model, or else from its packets."),
    )
    time_zone = models.CharField(
        _("time zone"), max_length=64, default=default_time_zone, validators=[validate_time_zone]
    )
    ct_ratio = models.FloatField(
        _("CT ratio"),
        null=True,
        blank=True,
        validators=[validate_ct_ratio],
        help_text=_("Multiplies current, power and energy. Empty is 1."),
    )
    energy_mode = models.CharField(_("energy mode"), max_length=8, choices=EnergyMode, default=EnergyMode.INTERVAL)
    max_power_kw = models.FloatField(
        _("highest power (kW)"),
        null=True,
        blank=True,
        validators=[validate_max_power],
        help_text=_(
            "Energy that implies more is not booked. Empty is three times the motor's nameplate power, or 1000."
        ),
    )
    rain_mode = models.CharField(
        _("rain mode"), max_length=8, choices=RainMode, default=RainMode.INTERVAL, db_default=RainMode.INTERVAL.value
    )
    rest_sec = models.PositiveIntegerField(
        _("rest sec"), default=300, db_default=300, help_text=_("How long a stopped pump rests.")
    )
    start_sec = models.PositiveIntegerField(
        _("starting time (seconds)"),
        default=15,
        db_default=15,
        validators=[MaxValueValidator(600)],
        help_text=_(
            "How long the current and under-voltage templates wait after a start. A soft starter may need more."
        ),
    )
    resume_after_power_cut = models.BooleanField(
        _("resume after power cut"),
        default=False,
        db_default=False,
        help_text=_("Start a timed run again when the power is back, even if someone is at the motor."),
    )
    failed_inputs = ArrayField(
        models.CharField(max_length=16, choices=Input),
        verbose_name=_("failed inputs"),
        default=list,
        db_default=[],
        blank=True,
        help_text=_("Inputs that are broken. They no longer refuse a start or trigger a rule."),
    )
    rules_may_start = models.BooleanField(
        _("rules may start"), default=False, db_default=False, help_text=_("Let a rule start this pump.")
    )
    notify_offline = models.BooleanField(
        _("notify offline"),
        default=False,
        db_default=False,
        help_text=_("Notify the owner when its connection is lost, and when it is back."),
    )
    owned_since = models.DateTimeField(
        _("owned since"), null=True, editable=False, help_text=_("Its users see nothing from before.")
    )
    is_simulated = models.BooleanField(_("is simulated"), default=False, db_default=False, editable=False)
    is_active = models.BooleanField(
        _("is active"), default=True, help_text=_("An inactive device's packets are refused.")
    )

    class Meta:
        db_table = "devices"
        verbose_name = _("device")
        verbose_name_plural = _("devices")
        ordering = ["device_id"]
        indexes = [models.Index(fields=["device_id"], condition=models.Q(is_simulated=True), name="devices_simulated")]

    def __str__(self) -> str:
        return f"{self.name} ({self.device_id})" if self.name else self.device_id

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        self.device_id = self.device_id.upper()
        stored = Device.objects.filter(pk=self.pk).values_list("time_zone", "failed_inputs").first()
        old_zone, old_inputs = stored or (None, [])
        if self.model and self.model.kind:
            self.kind = self.model.kind
        super().save(*args, **kwargs)
        if old_zone is None:
            publish(events.DeviceCreated(Cause.of_device(self.pk), enrolled=False))
        elif old_zone != self.time_zone:
            publish(events.TimeZoneChanged(Cause.of_device(self.pk), old=old_zone, new=self.time_zone))
        if set(old_inputs) != set(self.failed_inputs):
            publish(events.FailedInputsChanged(Cause.of_device(self.pk), old=old_inputs, new=list(self.failed_inputs)))

    def clean(self) -> None:
        if self._state.adding and not self.is_simulated and Device.objects.filter(is_simulated=True).exists():
            message = _("This home holds simulated devices, and real ones never join them; set another QAPU_HOME.")
            raise ValidationError(message, code="simulated_home")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)


def device_reference() -> "models.ForeignKey[Device, Device]":
    """A foreign key for tables that every packet writes. Devices are never deleted, so it needs no constraint."""
    return models.ForeignKey(
        Device, models.DO_NOTHING, verbose_name=_("device"), db_constraint=False, db_index=False, related_name="+"
    )
