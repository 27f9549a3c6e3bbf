from graphlib import CycleError
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from apps.core.models import Created, Updated
from apps.core.partitions import PartitionTimeField
from apps.core.validators import finite
from apps.devices.models import Device, device_reference
from apps.pipeline import formulas, recipe
from apps.telemetry import catalogue, dictionary
from apps.telemetry.models import Variable
from apps.telemetry.models.dictionaries import validate_name


class Batch(Updated):
    """The packets that one chain carries, and how far they have come."""

    class State(models.TextChoices):
        RUNNING = "running"
        COMPLETED = "completed"  # until the observer has recorded it
        FAILED = "failed"  # likewise
        PARKED = "parked"  # failed and recorded; it stays until it is replayed

    id = models.UUIDField(primary_key=True)
    lane = models.SmallIntegerField(null=True, unique=True, help_text="Null for a batch that has left its lane.")
    state = models.CharField(max_length=9, choices=State, default=State.RUNNING)
    stage = models.SmallIntegerField(default=0, help_text="How many stages are done.")
    after = models.UUIDField(null=True, help_text="The batch with the same device's earlier packets, if it waits.")
    turn = models.IntegerField(default=0, help_text="Rises with each try that did not crash.")
    stage_errors = models.SmallIntegerField(default=0)
    error_total = models.SmallIntegerField(default=0)
    error = models.JSONField(null=True)
    process_ms = ArrayField(models.IntegerField(), default=list)
    due_time = models.DateTimeField(help_text="When the sweep may take it to stand still.")

    class Meta:
        db_table = "pipeline_batches"


class Checkpoint(models.Model):
    """A packet that has been accepted and has not finished. Its batch says which stage is next."""

    raw_id = models.BigIntegerField(primary_key=True)
    device_time = models.DateTimeField()
    stream_time = models.DateTimeField(help_text="The time of receipt.")
    create_time = models.DateTimeField(help_text="The start of this run.")
    stream_id = models.BigIntegerField(null=True)
    recipe_id = models.BigIntegerField(null=True)
    batch = models.ForeignKey(
        Batch, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="packets"
    )
    trace_id = models.UUIDField()
    ingest_ms = models.IntegerField(null=True)
    slot = models.SmallIntegerField()
    clock_flagged = models.BooleanField()
    recompute = models.BooleanField(db_default=False)
    imported = models.BooleanField(db_default=False, help_text="From a file of past readings; it meets no rule.")
    backlog = models.BooleanField(db_default=False, help_text="Of a large upload, an import or a recompute.")
    device_id = models.CharField(max_length=21, db_collation="C")

    class Meta:
        db_table = "pipeline_checkpoints"
        indexes = [
            models.Index(
                fields=["backlog", "recompute", "imported", "raw_id"],
                condition=models.Q(batch=None),
                name="checkpoints_waiting",
            ),
            models.Index(
                fields=["device_id", "raw_id"],
                condition=models.Q(batch=None, backlog=True, recompute=False, imported=False),
                name="checkpoints_uploaded",
            ),
            models.Index(fields=["batch"], condition=~models.Q(batch=None), name="checkpoints_taken"),
        ]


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
    energy = models.CharField(max_length=5, db_collation="C")
    since = models.DateTimeField(null=True, help_text="For water: the reading from which the amount was counted.")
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


class WaterState(Updated):
    """A device that has reported water. Its state spares a new packet the search for those before it."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    sends_amounts = models.BooleanField(help_text="It has sent a WATER_DELTA of its own.")
    content = models.BinaryField(null=True, help_text="MessagePack. Null if it must be worked out again.")

    class Meta:
        db_table = "water_states"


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
        if self.variable in recipe.ENERGY_OUTPUTS | recipe.WATER_OUTPUTS | catalogue.REGISTERS:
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
