from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.automation.models.automations import Automation
from apps.core.models import Updated
from apps.core.validators import finite
from apps.devices import stations
from apps.devices.field_errors import field_error
from apps.devices.models import Station
from apps.rules import validation
from apps.telemetry import dictionary, shares

MAX_CONDITIONS = 5


class SkipCondition(Updated):
    """A comparison of a station's recent readings. While it is true, its schedule's starts are skipped."""

    class Statistic(models.TextChoices):
        SUM = "sum", _("The sum")
        MIN = "min", _("The lowest value")
        MAX = "max", _("The highest value")
        LAST = "last", _("The latest value")

    automation = models.ForeignKey(Automation, models.CASCADE, related_name="skip_if")
    station = models.ForeignKey(Station, models.SET_NULL, verbose_name=_("device"), null=True, related_name="+")
    variable = models.CharField(_("variable"), max_length=64, help_text=_("Such as RA for rain in mm."))
    statistic = models.CharField(_("statistic"), max_length=4, choices=Statistic)
    hours = models.PositiveSmallIntegerField(_("hours"), validators=[MinValueValidator(1), MaxValueValidator(14 * 24)])
    operator = models.CharField(_("operator"), max_length=2, choices={sign: sign for sign in (">", ">=", "<", "<=")})
    threshold = models.FloatField(_("threshold"), validators=[finite])
    author = models.ForeignKey(User, models.PROTECT, verbose_name=_("author"), related_name="+", editable=False)

    class Meta:
        db_table = "automation_conditions"
        verbose_name = _("weather condition")
        verbose_name_plural = _("weather conditions")
        ordering = ["id"]
        default_permissions = ()  # It is a part of its automation.

    def __str__(self) -> str:
        return f"{self.variable} {self.operator} {self.threshold}"

    @property
    def device_id(self) -> str | None:
        return self.station.device_id if self.station else None

    def clean(self) -> None:
        if not (self.station and self.variable):
            return  # Those fields have their own errors.
        stations.check_not_swapped([self.station.device_id])
        self.variable = dictionary.load().name_of(self.variable.strip())
        try:
            validation.check_variable(self.variable, [self.station.device])
        except ValidationError as error:
            raise ValidationError({"variable": error}) from None
        if self.statistic == self.Statistic.SUM and self.variable not in shares.AMOUNTS:
            message = _("Only an amount has a sum: {}.").format(", ".join(shares.AMOUNTS))
            raise field_error("statistic", message, code="not_an_amount")
