from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.commands.models import Command, CommandType
from apps.core import causes, outbound
from apps.core.envelope import Fault
from apps.core.models import Updated
from apps.devices.field_errors import field_error
from apps.devices.models import Device
from apps.notifications import placeholders
from apps.notifications.models import Channel, Message
from apps.rules import validation
from apps.rules.models import RuleGroup

WEBHOOK, COMMAND = "webhook", "command"
TRIGGER, RESET = "trigger", "reset"
MAX_STEPS = 20
STEP_CHANNELS = [*Channel.choices, (WEBHOOK, _("Webhook")), (COMMAND, _("Command"))]


class Step(Updated):
    """One thing that a rule group does when it triggers or resets."""

    class Recipients(models.TextChoices):
        OWNER = "owner", _("The device's owner")
        OPERATORS = "operators", _("Its owner and operators")
        EVERYONE = "everyone", _("Everyone who may see it")

    group = models.ForeignKey(RuleGroup, models.CASCADE, verbose_name=_("group"), related_name="actions")
    position = models.PositiveSmallIntegerField(_("position"), default=1, help_text=_("The lowest goes first."))
    on = models.CharField(_("on"), max_length=7, choices={TRIGGER: _("trigger"), RESET: _("reset")}, default=TRIGGER)
    channel = models.CharField(_("channel"), max_length=20, choices=STEP_CHANNELS)
    recipients = models.CharField(_("recipients"), max_length=9, choices=Recipients, default=Recipients.OWNER)
    user = models.ForeignKey(
        User,
        models.CASCADE,
        verbose_name=_("user"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("One person, instead of those."),
    )
    text = models.TextField(_("text"), max_length=1000, blank=True, help_text=_("Instead of the usual wording."))
    url = models.CharField("URL", max_length=1000, blank=True)
    command = models.ForeignKey(CommandType, models.PROTECT, verbose_name=_("command"), null=True, blank=True)
    parameters = models.JSONField(_("parameters"), default=dict, blank=True)
    unacknowledged_sec = models.PositiveIntegerField(
        _("if unacknowledged for (seconds)"),
        default=0,
        validators=[MaxValueValidator(7 * 86400)],
        help_text=_("Wait this long, and go ahead only if nobody has acknowledged the alarm."),
    )
    author = models.ForeignKey(User, models.PROTECT, verbose_name=_("author"), related_name="+", editable=False)

    class Meta:
        db_table = "action_steps"
        verbose_name = _("step")
        verbose_name_plural = _("steps")
        ordering = ["position", "id"]

    def __str__(self) -> str:
        return f"{self.get_on_display()}: {_(self.command_id or self.channel)}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.command_id:
            kinds = self.group.rules.values_list("kind", flat=True)
            validation.check_decline(list(kinds), self.group.match_type, has_commands=True)
        super().save(*args, **kwargs)

    def clean(self) -> None:
        self.parameters = self.parameters or {}
        allowed = {WEBHOOK: {"url"}, COMMAND: {"command", "parameters"}}.get(self.channel, {"user", "text"})
        if self.on == TRIGGER and self.channel != COMMAND:
            allowed.add("unacknowledged_sec")
        optional = ("user", "text", "url", "command", "parameters", "unacknowledged_sec")
        if unused := [name for name in optional if getattr(self, name) and name not in allowed]:
            message = _("A {channel} step on {on} has no use for this.").format(channel=self.channel, on=self.on)
            raise ValidationError(dict.fromkeys(unused, ValidationError(message, code="not_applicable")))
        if self.channel == COMMAND:
            if not self.command:
                raise field_error("command", _("A command step needs this."), code="required")
            self.command.check_for_people(self.parameters)
        elif self.channel == WEBHOOK:
            try:
                outbound.check_url(self.url)
            except Fault as fault:
                raise field_error("url", causes.translate(fault.error.message), code=fault.error.code.lower()) from None
        elif error := placeholders.find_error(self.text, placeholders.ALARM_FIELDS):
            raise ValidationError({"text": error})


class Alarm(Updated):
    """A group's time between a live trigger and its reset, on one device. Its id is that of its first rule event."""

    id = models.BigIntegerField(_("id"), primary_key=True)
    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="alarms")
    group = models.ForeignKey(RuleGroup, models.SET_NULL, verbose_name=_("group"), null=True, related_name="alarms")
    name = models.CharField(_("name"), max_length=100)
    time = models.DateTimeField(_("time"))
    reset_time = models.DateTimeField(_("reset time"), null=True)
    protected_pump = models.BooleanField(
        _("protected pump"), default=False, help_text=_("It asked for a stop, or locked the pump out.")
    )
    stop_command = models.ForeignKey(
        Command, models.PROTECT, verbose_name=_("stop command"), null=True, related_name="+"
    )
    acknowledge_time = models.DateTimeField(_("acknowledge time"), null=True)
    acknowledged_by = models.ForeignKey(
        User, models.PROTECT, verbose_name=_("acknowledged by"), null=True, related_name="+"
    )

    class Meta:
        db_table = "alarms"
        verbose_name = _("alarm")
        verbose_name_plural = _("alarms")
        indexes = [models.Index(fields=["id"], condition=models.Q(reset_time=None), name="alarms_open")]

    def __str__(self) -> str:
        return _("{alarm} on {device}").format(alarm=self.name, device=self.device.name or self.device_id)

    @property
    def stopped_pump(self) -> bool:
        """Whether the pump has reported that it followed this alarm's stop."""
        return bool(self.stop_command and self.stop_command.followed)


class StepRun(Updated):
    """What one step did for one trigger or reset. It is written with the step's effect, so that none is done twice."""

    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        DONE = "done", _("Done")
        SKIPPED = "skipped", _("Skipped")
        REFUSED = "refused", _("Refused")
        FAILED = "failed", _("Failed")

    alarm = models.ForeignKey(Alarm, models.CASCADE, verbose_name=_("alarm"), related_name="steps")
    key = models.CharField(_("key"), max_length=60, unique=True)
    step = models.ForeignKey(Step, models.SET_NULL, verbose_name=_("step"), null=True, related_name="+")
    on = models.CharField(_("on"), max_length=7)
    channel = models.CharField(_("channel"), max_length=20)
    is_default = models.BooleanField(db_default=False, help_text="Qapu added this message; the group has no such step.")
    status = models.CharField(_("status"), max_length=7, choices=Status, default=Status.WAITING)
    detail = models.CharField(_("detail"), max_length=1000, blank=True)
    messages = models.ManyToManyField(
        Message, verbose_name=_("messages"), related_name="+", db_table="action_run_messages"
    )
    command = models.ForeignKey(Command, models.SET_NULL, verbose_name=_("command"), null=True, related_name="+")

    class Meta:
        db_table = "action_runs"
        verbose_name = _("step run")
        verbose_name_plural = _("step runs")
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.channel_name}: {self.get_status_display()}"

    @property
    def channel_name(self) -> str:
        return str(dict(STEP_CHANNELS)[self.channel])
