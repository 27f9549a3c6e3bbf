from collections.abc import Collection
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.functional import Promise
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project, User
from apps.core.models import Created, Updated
from apps.core.validators import finite
from apps.devices import stations
from apps.devices.models import Device, Station, device_reference
from apps.rules import transitions
from apps.telemetry import catalogue, dictionary, periods, statistics

MAX_GROUPS_PER_DEVICE = 100
MAX_RULES = 50
ORDER_HELP = _("The lowest goes first.")


def choices(*values: str) -> list[tuple[str, Promise]]:
    return [(value, _(value)) for value in values]


class RuleGroup(Updated):
    """An alarm: rules, how they combine, and the devices that they watch."""

    class Match(models.TextChoices):
        ALL = "all", _("all of its rules are true")
        ANY = "any", _("any of its rules is true")
        NOT = "not", _("none of its rules is true")

    name = models.CharField(_("name"), max_length=100)
    owner = models.ForeignKey(
        User, models.PROTECT, verbose_name=_("owner"), null=True, editable=False, help_text=_("Who made it in the API.")
    )
    match_type = models.CharField(_("Triggers when"), max_length=3, choices=Match, default=Match.ALL)
    stations = models.ManyToManyField(
        Station, verbose_name=_("stations"), blank=True, related_name="rule_groups", db_table="rule_group_stations"
    )
    project = models.ForeignKey(
        Project,
        models.PROTECT,
        verbose_name=_("project"),
        null=True,
        blank=True,
        help_text=_("Watch all of its devices."),
    )
    all_devices = models.BooleanField(_("all devices"), default=False, help_text=_("Watch every device."))
    priority = models.SmallIntegerField(_("priority"), default=100, help_text=ORDER_HELP)
    multi_trigger = models.BooleanField(
        _("multi trigger"), default=False, help_text=_("Trigger again while it stays true.")
    )
    cooldown_sec = models.PositiveIntegerField(
        _("cooldown (seconds)"), default=0, help_text=_("The least device time between two triggers.")
    )
    notify_on_reset = models.BooleanField(_("notify on reset"), default=False)
    publish_bit = models.PositiveSmallIntegerField(
        _("publish bit"),
        null=True,
        blank=True,
        validators=[MaxValueValidator(31)],
        help_text=_("Nobody is notified while the device's PUBLISH register has this bit clear."),
    )
    is_active = models.BooleanField(_("is active"), default=True)

    class Meta:
        db_table = "rule_groups"
        verbose_name = _("rule group")
        verbose_name_plural = _("rule groups")
        indexes = [models.Index(fields=["id"], condition=models.Q(all_devices=True), name="rule_groups_for_all")]

    def __str__(self) -> str:
        return self.name

    @property
    def devices(self) -> models.QuerySet[Device]:
        """The devices that it names individually. `watched` adds those of its project, or of the whole fleet."""
        return Device.objects.filter(station__rule_groups=self)

    @property
    def watched(self) -> models.QuerySet[Device]:
        if self.all_devices:
            return Device.objects.all()
        if self.project_id:
            return Device.objects.filter(models.Q(project=self.project_id) | models.Q(pk__in=self.devices))
        return self.devices

    def set_devices(self, devices: Collection[Device]) -> None:
        self.stations.set(stations.get_or_create([device.pk for device in devices]))


class Rule(Updated):
    """One comparison of a group."""

    class Kind(models.TextChoices):
        VALUE = transitions.VALUE, _("A measured or derived value")
        BIT = transitions.BIT, _("A register bit (0 or 1)")
        STATISTIC = transitions.STATISTIC, _("A statistic of the running window")
        SILENCE = transitions.SILENCE, _("Seconds of silence")
        DECLINE = transitions.DECLINE, _("Percent more energy for a m³ than before")

    group = models.ForeignKey(RuleGroup, models.CASCADE, verbose_name=_("group"), related_name="rules")
    kind = models.CharField(_("kind"), max_length=9, choices=Kind, default=Kind.VALUE)
    variable = models.CharField(_("variable"), max_length=64, blank=True)
    operator = models.CharField(_("operator"), max_length=2, choices=choices(*transitions.OPERATORS), default=">")
    threshold = models.FloatField(_("threshold"), validators=[finite])
    reset_threshold = models.FloatField(
        _("reset threshold"),
        null=True,
        blank=True,
        validators=[finite],
        help_text=_("Once true, the rule is compared with this instead."),
    )
    duration_sec = models.PositiveIntegerField(
        _("duration sec"), default=0, help_text=_("How long the comparison must have been true.")
    )
    max_gap_sec = models.PositiveIntegerField(
        _("max gap sec"),
        default=3900,
        validators=[MinValueValidator(1)],
        help_text=_("A longer gap between packets restarts the duration."),
    )
    bit = models.PositiveSmallIntegerField(_("bit"), null=True, blank=True, validators=[MaxValueValidator(31)])
    period = models.CharField(_("period"), max_length=2, blank=True, choices=choices(*periods.LENGTHS))
    statistic = models.CharField(
        _("statistic"), max_length=7, blank=True, choices=choices(*statistics.NAMES, transitions.PERCENT)
    )
    waits_for_start = models.BooleanField(
        _("waits for start"),
        default=False,
        db_default=False,
        help_text=_("Ignore the pump's starting time, in which it draws far more current."),
    )
    priority = models.SmallIntegerField(_("priority"), default=100, help_text=ORDER_HELP)

    class Meta:
        db_table = "rules"
        verbose_name = _("rule")
        verbose_name_plural = _("rules")
        ordering = ["priority", "id"]

    def __str__(self) -> str:
        return f"{self.subject} {self.operator} {self.threshold}"

    @property
    def subject(self) -> str:
        text = {
            transitions.BIT: _("bit {bit} of {variable}"),
            transitions.STATISTIC: _("{period} {statistic} of {variable}"),
            transitions.SILENCE: _("seconds of silence"),
            transitions.DECLINE: _("percent more energy for a m³"),
        }.get(self.kind, "{variable}")
        return text.format(bit=self.bit, variable=self.variable, period=self.period, statistic=self.statistic)

    def clean(self) -> None:
        self.variable = dictionary.load().name_of(self.variable.strip())
        if self.threshold is not None and (problems := self._misplaced_fields() or self._impossible_values()):
            raise ValidationError(problems)

    def _misplaced_fields(self) -> dict[str, ValidationError]:
        needed = {
            transitions.BIT: {"variable", "bit"},
            transitions.STATISTIC: {"variable", "period", "statistic"},
            transitions.SILENCE: set(),
            transitions.DECLINE: set(),
        }.get(self.kind, {"variable"})
        given = {name for name in ("variable", "bit", "period", "statistic") if getattr(self, name) not in (None, "")}
        missing = ValidationError(_("This kind of rule needs this."), code="required")
        unused = ValidationError(_("This kind of rule has no use for this."), code="not_applicable")
        return dict.fromkeys(needed - given, missing) | dict.fromkeys(given - needed, unused)

    def _impossible_values(self) -> dict[str, ValidationError]:
        problems = {}
        compare = transitions.OPERATORS.get(self.operator)
        if self.kind == transitions.SILENCE:
            if self.operator not in (">", ">=") or self.threshold < 60:
                problems["threshold"] = gettext("A silence rule is > or >= a number of seconds, at least 60.")
            if self.duration_sec:
                problems["duration_sec"] = gettext("A silence rule's threshold is its duration.")
        if self.kind == transitions.DECLINE:
            if self.operator != ">=" or self.threshold < transitions.LEAST_DECLINE:
                message = _("A decline rule is >= a percentage, at least {}.")
                problems["threshold"] = message.format(transitions.LEAST_DECLINE)
            if self.duration_sec:
                problems["duration_sec"] = gettext("A decline rule looks at a week, and has no duration.")
            if self.reset_threshold is not None and self.reset_threshold <= 0:
                problems["reset_threshold"] = gettext("It must be above 0.")
        if self.kind == transitions.BIT:
            if self.variable not in catalogue.REGISTERS:
                problems["variable"] = gettext("Only STATUS, PUBLISH and STOP have bits.")
            if compare and compare(0, self.threshold) == compare(1, self.threshold):
                problems["threshold"] = gettext("A bit is 0 or 1, and this does not tell them apart.")
        if self.reset_threshold is not None:
            if self.operator in ("==", "!=") or self.kind in (transitions.BIT, transitions.SILENCE):
                problems["reset_threshold"] = gettext(
                    "Only a value or statistic compared with <, <=, > or >= can have one."
                )
            elif compare and self.reset_threshold != self.threshold and compare(self.reset_threshold, self.threshold):
                side = _("below") if ">" in self.operator else _("above")
                message = _("With {operator} it must be {side} the threshold.")
                problems["reset_threshold"] = message.format(operator=self.operator, side=side)
        return {field: ValidationError(problem, code="impossible_rule") for field, problem in problems.items()}


class DeviceRuleState(Updated):
    """What a group remembers of a device between packets."""

    pk = models.CompositePrimaryKey("device_id", "group_id")
    device = device_reference()
    group = models.ForeignKey(RuleGroup, models.CASCADE, related_name="+")
    is_active = models.BooleanField(help_text="Triggered, and not yet reset.")
    memory = models.JSONField()

    class Meta:
        db_table = "device_rule_state"


class DeviceClock(Updated):
    """A device's last evaluated time, and how far behind its clock has proved to be. All in seconds."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    last_evaluated = models.FloatField()
    offset = models.FloatField()
    lag = models.FloatField()
    sightings = models.IntegerField()
    sighted_at = models.FloatField()
    has_stopped = models.BooleanField()
    zone_lag = models.FloatField(db_default=0)
    zone_changed_at = models.FloatField(db_default=0)
    recent_lags = models.JSONField(db_default=[])

    class Meta:
        db_table = "device_clocks"


class SilenceWatch(Updated):
    """One row: when silence was last checked, and since when it has been checked without a break."""

    check_time = models.DateTimeField()
    start_time = models.DateTimeField()
    last_packet_time = models.DateTimeField(null=True, db_column="heard_time")  # of the whole fleet, at that check
    # The longest recent time in which no device reported.
    usual_gap = models.DurationField(default=timedelta(minutes=16), db_column="usual_lull")

    class Meta:
        db_table = "silence_watch"


class RuleEvent(Created):
    """A trigger or a reset, with the value and verdict of each of the group's rules."""

    device = device_reference()
    group = models.ForeignKey(RuleGroup, models.SET_NULL, verbose_name=_("group"), null=True, related_name="events")
    group_name = models.CharField(_("group name"), max_length=100)
    type = models.CharField(_("type"), max_length=7, choices={"trigger": _("trigger"), "reset": _("reset")})
    time = models.DateTimeField(_("time"), help_text=_("The packet's time, or that of the silence check."))
    historical = models.BooleanField(_("historical"), help_text=_("The packet was too old to act on."))
    stream_id = models.BigIntegerField(_("stream id"), null=True)
    trace_id = models.UUIDField(_("trace id"))
    rules = models.JSONField()

    class Meta:
        db_table = "rule_events"
        verbose_name = _("rule event")
        verbose_name_plural = _("rule events")
        indexes = [models.Index(fields=["device", "time", "id"])]

    def __str__(self) -> str:
        return f"{self.group_name}: {self.get_type_display()}"
