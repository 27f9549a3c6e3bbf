import math
from collections.abc import Mapping

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Updated
from apps.core.validators import finite
from apps.devices.models import ManufacturerModel
from apps.telemetry import catalogue, ranges

validate_name = RegexValidator(
    r"^[A-Za-z][A-Za-z0-9_]*\Z", _("A name is a letter, followed by letters, digits and underscores.")
)


def split_alias(alias: str) -> tuple[str, float]:
    """`WH*0.001` is the name WH, whose values are multiplied by 0.001."""
    name, star, factor = alias.partition("*")
    return name.strip(), float(factor) if star else 1.0


def _spelling(alias: str) -> str:
    return alias.partition("*")[0].strip().upper()


def validate_alias(alias: str) -> None:
    try:
        name, factor = split_alias(alias)
    except ValueError:
        name, factor = "", 0
    if not 0 < factor < math.inf:
        raise ValidationError(_("An alias's factor is a number above 0, with a decimal point: WH*0.001."))
    validate_name(name)


class Variable(Updated):
    """An entry of the variable dictionary."""

    name = models.CharField(_("name"), primary_key=True, max_length=60, validators=[validate_name])
    segment = models.CharField(_("segment"), max_length=16, default=catalogue.GENERIC, editable=False)
    unit = models.CharField(_("unit"), max_length=16, blank=True)
    meaning = models.CharField(_("meaning"), max_length=200, blank=True)
    aliases = ArrayField(
        models.CharField(max_length=50, validators=[validate_alias]),
        verbose_name=_("aliases"),
        default=list,
        blank=True,
        help_text=_("Other names that devices send for it, separated by commas. WH*0.001 also multiplies by 0.001."),
    )
    lowest = models.FloatField(
        _("lowest reading"),
        null=True,
        blank=True,
        validators=[finite],
        help_text=_("After calibration, a lower value is a sensor fault. Empty keeps the built-in limit."),
    )
    highest = models.FloatField(
        _("highest reading"),
        null=True,
        blank=True,
        validators=[finite],
        help_text=_("After calibration, a higher value is a sensor fault. Empty keeps the built-in limit."),
    )

    class Meta:
        db_table = "variables"
        verbose_name = _("variable")
        verbose_name_plural = _("variables")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        others = Variable.objects.all()
        spellings = {_spelling(alias) for alias in self.aliases or []}
        if len(spellings) < len({alias.upper() for alias in self.aliases or []}):
            raise ValidationError(_("An alias can have only one factor."))
        if self.name in catalogue.REGISTERS and any("*" in alias for alias in self.aliases or []):
            raise ValidationError(_("A register holds bits, which cannot be calibrated."))
        if self._state.adding:
            self.name = self.name.upper()  # as its values were stored while it was unknown
            spellings.add(self.name)
        else:
            others = others.exclude(pk=self.pk)
        for name, aliases in others.values_list("name", "aliases"):
            if taken := spellings & {_spelling(each) for each in (name, *aliases)}:
                raise ValidationError(_("{alias} already stands for {name}.").format(alias=taken.pop(), name=name))
        if self.lowest is not None or self.highest is not None:
            self._check_range()

    def ranges_in_force(self) -> Mapping[str, ranges.Range]:
        """Every variable's range, with this one's limits as they are here."""
        edits = Variable.objects.exclude(pk=self.pk).exclude(lowest=None, highest=None)
        rows = [*edits.values_list("name", "lowest", "highest"), (self.name, self.lowest, self.highest)]
        return ranges.by_variable(ranges.table(rows))

    def _check_range(self) -> None:
        if not ranges.can_have_range(self.name):
            raise ValidationError(_("A register has no range, and energy is limited by a device's max_power_kw."))
        in_force = self.ranges_in_force()
        if any(lowest >= highest for lowest, highest in in_force.values()):
            raise ValidationError(_("The lowest reading must be under the highest."))
        lowest, highest = in_force[self.name]
        if (needed := ranges.protected(self.name)) and (lowest > needed[0] or highest < needed[1]):
            message = _("The range must include {low} to {high}, or it would hide faults from a pump's protections.")
            raise ValidationError(message.format(low=needed[0], high=needed[1]))


class MessageType(Updated):
    """A value of `Info.Command`."""

    name = models.CharField(_("name"), primary_key=True, max_length=32, validators=[validate_name])

    class Meta:
        db_table = "message_types"
        verbose_name = _("message type")
        verbose_name_plural = _("message types")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class RegisterBit(Updated):
    """The name of a bit of `STATUS`, `PUBLISH` and `STOP`."""

    model = models.ForeignKey(
        ManufacturerModel,
        models.CASCADE,
        verbose_name=_("model"),
        null=True,
        blank=True,
        help_text=_("Empty for every model that has no name of its own for this bit."),
    )
    bit = models.PositiveSmallIntegerField(_("bit"), validators=[MaxValueValidator(31)])
    name = models.CharField(_("name"), max_length=60)

    class Meta:
        db_table = "register_bits"
        verbose_name = _("register bit")
        verbose_name_plural = _("register bits")
        ordering = ["bit"]
        constraints = [models.UniqueConstraint(fields=["model", "bit"], nulls_distinct=False, name="one_name_a_bit")]

    def __str__(self) -> str:
        return f"{self.bit}: {_(self.name)}"
