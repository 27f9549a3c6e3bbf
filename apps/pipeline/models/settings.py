from graphlib import CycleError
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.translation import gettext

from apps.core.models import Updated
from apps.core.validators import finite
from apps.devices.models import Device
from apps.pipeline import formulas, recipe
from apps.telemetry import catalogue, dictionary
from apps.telemetry.models import Variable
from apps.telemetry.models.dictionaries import validate_name


class Assignment(Updated):
    device = models.ForeignKey(
        Device, models.CASCADE, null=True, blank=True, help_text="Empty for every device. A device's own beats that."
    )
    priority = models.SmallIntegerField(default=100, help_text="Then the lowest wins, and then the newest.")
    is_active = models.BooleanField(default=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.device_id or "Every device"


class CalibrationProfile(Updated):
    """A correction of one variable: times `gain`, plus `offset`, after the CT ratio."""

    name = models.CharField(max_length=100)
    variable = models.CharField(max_length=60, help_text="Such as IRMS_R; or IRMS, for all its phases and extremes.")
    gain = models.FloatField(default=1, validators=[finite])
    offset = models.FloatField(default=0, validators=[finite])

    class Meta:
        db_table = "calibration_profiles"

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.variable = dictionary.load().name_of(self.variable.strip())
        if self.variable in catalogue.REGISTERS:
            raise ValidationError({"variable": gettext("A register holds bits, which cannot be calibrated.")})
        if self.variable and not Variable.objects.filter(name=self.variable).exists():
            raise ValidationError({"variable": gettext("{} is not in the variable dictionary.").format(self.variable)})
        if self.gain == 0:
            raise ValidationError({"gain": gettext("A gain of 0 would erase every reading.")})


class CalibrationAssignment(Assignment):
    """Binds a profile to one device or to all."""

    profile = models.ForeignKey(CalibrationProfile, models.CASCADE, related_name="assignments")

    class Meta:
        db_table = "calibration_assignments"


class SynthesisRule(Updated):
    """A formula that derives a variable."""

    variable = models.CharField(max_length=60, validators=[validate_name], help_text="A new name joins the dictionary.")
    expression = models.CharField(max_length=formulas.MAX_LENGTH, help_text="Such as (WPOUT - WPIN) * 10.2")
    is_built_in = models.BooleanField(default=False, editable=False)

    class Meta:
        db_table = "synthesis_rules"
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
            raise ValidationError({"variable": gettext("{} cannot be given a formula.").format(self.variable)})
        others = SynthesisRule.objects.exclude(pk=self.pk).values_list("variable", "expression")
        try:
            self.expression = formulas.respell(self.expression, known.name_of)
            recipe.order([*others, (self.variable, self.expression)])
        except CycleError as error:
            raise ValidationError(
                {"expression": gettext("This goes in a circle: {}.").format(", ".join(error.args[1]))}
            ) from None
        except ValueError as error:
            raise ValidationError({"expression": str(error)}) from None
        inputs = formulas.parse(self.expression).inputs
        if unknown := sorted(inputs - set(known.variables.values())):
            raise ValidationError(
                {"expression": gettext("Not in the variable dictionary: {}.").format(", ".join(unknown))}
            )
        if not inputs:
            raise ValidationError({"expression": gettext("A formula needs at least one variable.")})


class SynthesisAssignment(Assignment):
    """Binds a formula to one device or to all."""

    rule = models.ForeignKey(SynthesisRule, models.CASCADE, related_name="assignments")

    class Meta:
        db_table = "synthesis_assignments"
