import re
from datetime import datetime, timedelta
from itertools import starmap

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.commands.control.state import Origin
from apps.commands.statuses import Reason, Source, Status
from apps.core.envelope import Cause, Context
from apps.core.models import Updated
from apps.devices.field_errors import field_error
from apps.devices.models import Device, Station

START, STOP, REPORT, DOWNLOAD, BURN = "start", "stop", "report", "download_firmware", "burn"
BY_PERSON = (Source.API, Source.ADMIN)
LONGEST_RUN = timedelta(days=14)
MAX_PARAMETERS = 8
FIELD_LENGTH = 100


def validate_parameters(ranges: object) -> None:
    if not isinstance(ranges, dict) or len(ranges) > MAX_PARAMETERS or not all(starmap(_is_range, ranges.items())):
        message = _('Give up to {} names with their whole-number ranges, as {{"FW_ID": [1, 65535]}}.')
        raise ValidationError(message.format(MAX_PARAMETERS), code="invalid_ranges")


def _is_range(name: str, bounds: object) -> bool:
    if not isinstance(bounds, list) or [type(bound) for bound in bounds] != [int, int]:
        return False
    return -(2**31) <= bounds[0] <= bounds[1] < 2**32 and bool(re.fullmatch(r"(?!Event$)\w{1,20}", name, re.ASCII))


class CommandType(Updated):
    """An entry of the command dictionary."""

    name = models.SlugField(_("name"), primary_key=True, max_length=40)
    code = models.PositiveSmallIntegerField(_("code"), unique=True, help_text=_("In the newest firmware."))
    parameters = models.JSONField(
        _("parameters"),
        default=dict,
        blank=True,
        validators=[validate_parameters],
        help_text=_("Each name with its range."),
    )
    is_system_only = models.BooleanField(
        _("is system only"), default=False, help_text=_("No person, rule or schedule may ask for it.")
    )
    is_repeatable = models.BooleanField(
        _("is repeatable"), default=False, help_text=_("It is safe to send again once it may have arrived.")
    )

    class Meta:
        db_table = "device_commands"
        verbose_name = _("command type")
        verbose_name_plural = _("command types")
        ordering = ["code"]

    def __str__(self) -> str:
        return str(_(self.name))

    def check_parameters(self, given: object) -> None:
        if not isinstance(given, dict) or given.keys() != self.parameters.keys():
            template = _("{command} takes {names}.") if self.parameters else _("{command} takes no parameters.")
            message = template.format(command=self.name, names=", ".join(self.parameters))
            raise field_error("parameters", message, code="wrong_parameters")
        for name, (low, high) in self.parameters.items():
            if type(given[name]) is not int or not low <= given[name] <= high:
                message = _("{name} is a whole number from {low} to {high}.").format(name=name, low=low, high=high)
                raise field_error("parameters", message, code="out_of_range")

    def check_for_people(self, parameters: object) -> None:
        """Validate the command of a rule's step or of a schedule, when that is saved."""
        if self.is_system_only:
            raise field_error("command", _("Only Qapu itself may send {}.").format(self.name), code="system_only")
        self.check_parameters(parameters)


class CommandCode(Updated):
    """A command's code in other firmware versions. The longest matching prefix wins."""

    command = models.ForeignKey(CommandType, models.CASCADE, verbose_name=_("command"), related_name="codes")
    firmware_prefix = models.CharField(
        _("firmware prefix"), max_length=32, help_text=_("Such as 03. for every version that starts so.")
    )
    code = models.PositiveSmallIntegerField(
        _("code"), null=True, blank=True, help_text=_("Empty if they lack this command.")
    )

    class Meta:
        db_table = "device_command_codes"
        verbose_name = _("command code")
        verbose_name_plural = _("command codes")
        constraints = [models.UniqueConstraint(fields=["command", "firmware_prefix"], name="one_code_a_firmware")]

    def __str__(self) -> str:
        return _("{command} in {firmware}").format(command=_(self.command_id), firmware=self.firmware_prefix)


class Command(Updated):
    """One command to one device, from its request to its end."""

    device = models.ForeignKey(
        Device, models.PROTECT, verbose_name=_("device"), related_name="commands", db_index=False
    )
    command = models.ForeignKey(CommandType, models.PROTECT, verbose_name=_("command"))
    parameters = models.JSONField(_("parameters"), default=dict, blank=True)
    status = models.CharField(_("status"), max_length=11, choices=Status, default=Status.QUEUED)
    reason = models.CharField(_("reason"), max_length=20, choices=Reason, blank=True)
    source = models.CharField(_("source"), max_length=10, choices=Source)
    requested_by = models.ForeignKey(
        User,
        models.PROTECT,
        verbose_name=_("requested by"),
        related_name="+",
        help_text=_("User 0 for a rule or schedule."),
    )
    author = models.ForeignKey(
        User, models.PROTECT, verbose_name=_("author"), related_name="+", help_text=_("Whose rights it has.")
    )
    idempotency_key = models.CharField(_("idempotency key"), max_length=255, null=True)
    trace_id = models.UUIDField(_("trace id"))
    wanted_time = models.DateTimeField(_("wanted time"), help_text=_("When it was asked for, decided or due."))
    duration_sec = models.PositiveIntegerField(
        _("duration (seconds)"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_RUN // timedelta(seconds=1))],
        help_text=_("For a start: stop the pump this long after the request."),
    )
    for_user = models.ForeignKey(
        User,
        models.SET_NULL,
        verbose_name=_("for user"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("For a start: whose irrigation it is."),
    )
    field = models.CharField(
        _("field"),
        max_length=FIELD_LENGTH,
        blank=True,
        default="",
        db_default="",
        help_text=_("For a start: which field it waters."),
    )
    latest_end = models.DateTimeField(
        _("latest end"), null=True, help_text=_("For a start: how long the member's credit was to last.")
    )
    expire_time = models.DateTimeField(_("expire time"), null=True)
    sends = models.PositiveIntegerField(_("sends"), default=0, help_text=_("How often it may have arrived."))
    sent_time = models.DateTimeField(_("sent time"), null=True)
    clock_lag_sec = models.IntegerField(
        default=0, db_default=0, editable=False, help_text="How far behind the device's clock was when it was sent."
    )
    followed = models.BooleanField(
        _("followed"), null=True, help_text=_("Whether the pump reported that it followed a start or stop.")
    )

    class Meta:
        db_table = "commands"
        verbose_name = _("command")
        verbose_name_plural = _("commands")
        constraints = [
            models.UniqueConstraint(fields=["device", "author", "idempotency_key"], name="one_command_a_key"),
            models.UniqueConstraint(fields=["device"], condition=models.Q(status="sent"), name="one_in_flight"),
        ]
        indexes = [
            models.Index(fields=["device", "id"]),
            models.Index(fields=["status", "id"], condition=~models.Q(status="acked"), name="commands_unusual"),
            models.Index(fields=["device"], condition=models.Q(status__in=["queued", "sent"]), name="commands_open"),
            models.Index(
                fields=["device", "sent_time"], condition=models.Q(command__in=[START, STOP]), name="commands_switching"
            ),
        ]

    def __str__(self) -> str:
        return _("{command} to {device}").format(command=_(self.command_id), device=self.device_id)

    @property
    def cause(self) -> Cause:
        return Cause(Context(self.device_id), str(self.trace_id))

    @property
    def origin(self) -> Origin:
        return Origin(self.author_id, str(self.source), str(self.trace_id))

    @property
    def names_turn(self) -> bool:
        """Whether this start begins a turn. Any other leaves a running pump to whoever has it."""
        return bool(self.for_user_id or self.field)

    @property
    def end_time(self) -> datetime | None:
        return self.wanted_time + timedelta(seconds=self.duration_sec) if self.duration_sec else None


class Pump(Updated):
    """What is wanted of a station's pump and what it last reported, and when its device is to be called next.

    `state` holds a `control.state.PumpState`. The three columns after it repeat parts of it, for lists and filters.
    """

    station = models.OneToOneField(
        Station, models.CASCADE, verbose_name=_("station"), primary_key=True, related_name="pump"
    )
    state = models.JSONField()
    is_running = models.BooleanField(_("is running"), null=True)
    report_time = models.DateTimeField(_("report time"), null=True)
    stop_since = models.DateTimeField(_("stop due since"), null=True)
    due_time = models.DateTimeField(
        _("due time"), null=True, help_text=_("When something becomes due without a packet or a request.")
    )
    call_time = models.DateTimeField(
        _("call time"), null=True, help_text=_("When to call its device next; null while no command waits.")
    )
    call_failures = models.PositiveIntegerField(_("call failures"), default=0)

    class Meta:
        db_table = "pumps"
        verbose_name = _("pump")
        verbose_name_plural = _("pumps")
        indexes = [
            models.Index(fields=[name], condition=~models.Q(**{name: None}), name=f"pumps_{name}")
            for name in ("stop_since", "due_time", "call_time")
        ]

    def __str__(self) -> str:
        return str(self.station)

    @property
    def device_id(self) -> str:
        return self.station.device_id


class Lockout(Updated):
    """While a station has one that is not cleared, its pump is not started."""

    class Kind(models.TextChoices):
        ALARM = "alarm", _("an alarm")
        MAINTENANCE = "maintenance", _("maintenance")
        BURN = "burn", _("a firmware burn")
        SIM_CHANGE = "sim_change", _("an unconfirmed change of SIM")
        RESTORE = "restore", _("a restored backup")

    station = models.ForeignKey(Station, models.CASCADE, related_name="lockouts", verbose_name=_("device"))
    kind = models.CharField(_("kind"), max_length=11, choices=Kind, default=Kind.MAINTENANCE)
    note = models.CharField(_("note"), max_length=200, blank=True)
    clears_itself = models.BooleanField(
        _("clears itself"),
        default=False,
        db_default=False,
        help_text=_("Once the supply has been good for the pump's rest time."),
    )
    created_by = models.ForeignKey(User, models.PROTECT, verbose_name=_("created by"), related_name="+")
    clear_time = models.DateTimeField(_("clear time"), null=True)
    cleared_by = models.ForeignKey(User, models.PROTECT, verbose_name=_("cleared by"), null=True, related_name="+")

    class Meta:
        db_table = "lockouts"
        verbose_name = _("lock-out")
        verbose_name_plural = _("lock-outs")
        indexes = [models.Index(fields=["station"], condition=models.Q(clear_time=None), name="lockouts_open")]

    def __str__(self) -> str:
        return f"{self.device_id}: {self.get_kind_display()}"

    @property
    def device_id(self) -> str:
        return self.station.device_id
