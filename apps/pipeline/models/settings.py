from graphlib import CycleError
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from apps.core.models import Updated
from apps.core.validators import finite
from apps.devices.models import Device
from apps.pipeline import formulas, recipe
from apps.telemetry import catalogue, dictionary
from apps.telemetry.models import Variable
from apps.telemetry.models.dictionaries import validate_name


class Assignment(Updated):
    device = models.ForeignKey(
        Device,
        models.CASCADE,
        verbose_name=_("device"),
        null=True,
        blank=True,
        help_text=_("Empty for every device. A device's own beats that."),
    )
    priority = models.SmallIntegerField(
        _("priority"), default=100, help_text=_("Then the lowest wins, and then the newest.")
    )
    is_active = models.BooleanField(_("is active"), default=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.device_id or str(_("Every device"))


class CalibrationProfile(Updated):
    """A correction of one variable: times `gain`, plus `offset`, after the CT ratio."""

    name = models.CharField(_("name"), max_length=100)
    variable = models.CharField(
        _("variable"), max_length=60, help_text=_("Such as IRMS_R; or IRMS, for all its phases and extremes.")
    )
    gain = models.FloatField(_("gain"), default=1, validators=[finite])
    offset = models.FloatField(_("offset"), default=0, validators=[finite])

    class Meta:
        db_table = "calibration_profiles"
        verbose_name = _("calibration profile")
        verbose_name_plural = _("calibration profiles")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.variable = dictionary.load().name_of(self.variable.strip())
        if self.variable in catalogue.REGISTERS:
            raise ValidationError({"variable": _("A register holds bits, which cannot be calibrated.")})
        if self.variable and not Variable.objects.filter(name=self.variable).exists():
            raise ValidationError({"variable": _("{} is not in the variable dictionary.").format(self.variable)})
        if self.gain == 0:
            raise ValidationError({"gain": _("A gain of 0 would erase every reading.")})


class CalibrationAssignment(Assignment):
    """Binds a profile to one device or to all."""

    profile = models.ForeignKey(
        CalibrationProfile, models.CASCADE, verbose_name=_("profile"), related_name="assignments"
    )

    class Meta:
        db_table = "calibration_assignments"
        verbose_name = _("calibration assignment")
        verbose_name_plural = _("calibration assignments")


class SynthesisRule(Updated):
    """A formula that derives a variable."""

    variable = models.CharField(
        _("variable"), max_length=60, validators=[validate_name], help_text=_("A new name joins the dictionary.")
    )
    expression = models.CharField(
        _("expression"), max_length=formulas.MAX_LENGTH, help_text=_("Such as (WPOUT - WPIN) * 10.2")
    )
    is_built_in = models.BooleanField(_("is built in"), default=False, editable=False)

    class Meta:
        db_table = "synthesis_rules"
        verbose_name = _("synthesis rule")
        verbose_name_plural = _("synthesis rules")
        ordering = ["is_built_in", "variable"]

    def __str__(self) -> str:
        return f"{self.variable} = {self.expression}"

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        self.clean()  # a formula that does not parse would fail every packet
        Variable.objects.get_or_create(name=self.variable, defaults={"meaning": "Derived by a formula"})
        super().save(*args, **kwargs)

    def clean(self) -> None:
        if not self.variable or not self.expression:
            return
        known = dictionary.load()
        self.variable = known.name_of(self.variable)
        if self.variable in recipe.ENERGY_OUTPUTS | catalogue.REGISTERS:
            raise ValidationError({"variable": _("{} cannot be given a formula.").format(self.variable)})
        others = SynthesisRule.objects.exclude(pk=self.pk).values_list("variable", "expression")
        try:
            self.expression = formulas.respell(self.expression, known.name_of)
            recipe.sort_formulas([*others, (self.variable, self.expression)])
        except CycleError as error:
            raise ValidationError(
                {"expression": _("This goes in a circle: {}.").format(", ".join(error.args[1]))}
            ) from None
        except formulas.FormulaError as error:
            raise ValidationError({"expression": _(error.message).format(**error.params)}) from None
        inputs = formulas.parse(self.expression).inputs
        if unknown := sorted(inputs - set(known.variables.values())):
            raise ValidationError({"expression": _("Not in the variable dictionary: {}.").format(", ".join(unknown))})
        if not inputs:
            raise ValidationError({"expression": _("A formula needs at least one variable.")})


class SynthesisAssignment(Assignment):
    """Binds a formula to one device or to all."""

    rule = models.ForeignKey(SynthesisRule, models.CASCADE, verbose_name=_("rule"), related_name="assignments")

    class Meta:
        db_table = "synthesis_assignments"
        verbose_name = _("synthesis assignment")
        verbose_name_plural = _("synthesis assignments")
