from datetime import UTC, datetime, timedelta

from cronsim import CronSim, CronSimError
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.automation import schedules
from apps.automation.schedules import PumpSchedule, Schedule
from apps.commands.models import FIELD_LENGTH, START, STOP, CommandType, Reason
from apps.core.models import Updated
from apps.devices import access, stations
from apps.devices.field_errors import field_error
from apps.devices.models import Device, DeviceKind, Station
from apps.telemetry import periods

MAX_PER_DEVICE = 50


class Automation(Updated):
    """A command on a schedule, in its device's time zone."""

    class Kind(models.TextChoices):
        DATE = "date", _("Once, on a date")
        INTERVAL = "interval", _("At an interval")
        WEEKLY = "weekly", _("Weekly")
        CRON = "cron", _("By a cron line")
        MANUAL = "manual", _("By hand")

    TIMING_FIELDS = ("date", "weekdays", "time", "interval_sec", "cron")
    REQUIRED_FIELDS = {
        "date": {"date", "time"},
        "interval": {"date", "time", "interval_sec"},
        "weekly": {"weekdays", "time"},
        "cron": {"cron"},
        "manual": set(),
    }

    station = models.ForeignKey(Station, models.CASCADE, related_name="automations", verbose_name=_("device"))
    name = models.CharField(_("name"), max_length=100)
    command = models.ForeignKey(CommandType, models.PROTECT, verbose_name=_("command"))
    parameters = models.JSONField(_("parameters"), default=dict, blank=True)
    duration_sec = models.PositiveIntegerField(
        _("duration (seconds)"),
        null=True,
        blank=True,
        validators=[MinValueValidator(60), MaxValueValidator(14 * 86400)],
        help_text=_("For a start: stop the pump this long after the start was due."),
    )
    for_user = models.ForeignKey(
        User,
        models.CASCADE,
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
    kind = models.CharField(_("kind"), max_length=8, choices=Kind)
    date = models.DateField(
        _("date"), null=True, blank=True, help_text=_("Of the only run, or of an interval's first.")
    )
    time = models.TimeField(_("time"), null=True, blank=True, help_text=_("The device's local time."))
    interval_sec = models.PositiveIntegerField(
        _("interval (seconds)"), null=True, blank=True, validators=[MaxValueValidator(366 * 86400)]
    )
    weekdays = ArrayField(
        models.PositiveSmallIntegerField(validators=[MinValueValidator(1), MaxValueValidator(7)]),
        verbose_name=_("weekdays"),
        default=list,
        blank=True,
        help_text=_("1 is Monday and 7 is Sunday."),
    )
    cron = models.CharField(_("cron"), max_length=100, blank=True, help_text=_("Such as 0 22 * 6-9 *"))
    is_active = models.BooleanField(_("is active"), default=True)
    paused_until = models.DateField(
        _("paused until"), null=True, blank=True, help_text=_("For a start: skip its runs before this local date.")
    )
    skip_next = models.BooleanField(
        _("skip the next run"), default=False, db_default=False, help_text=_("For a start. That run clears it.")
    )
    next_time = models.DateTimeField(_("next time"), null=True, editable=False, db_index=True)
    author = models.ForeignKey(User, models.PROTECT, verbose_name=_("author"), related_name="+", editable=False)

    class Meta:
        db_table = "automations"
        verbose_name = _("automation")
        verbose_name_plural = _("automations")

    def __str__(self) -> str:
        return self.name

    @property
    def device(self) -> Device:
        return self.station.device

    @property
    def device_id(self) -> str:
        return self.station.device_id

    @property
    def schedule(self) -> Schedule:
        zone = self.device.zone
        if self.kind == self.Kind.WEEKLY and self.time:
            return Schedule(zone, f"{self.time.minute} {self.time.hour} * * {','.join(map(str, set(self.weekdays)))}")
        first = datetime.combine(self.date, self.time) if self.date and self.time else None
        return Schedule(zone, self.cron, first, timedelta(seconds=self.interval_sec) if self.interval_sec else None)

    @property
    def duration(self) -> timedelta | None:
        return timedelta(seconds=self.duration_sec) if self.duration_sec else None

    @property
    def pump_schedule(self) -> PumpSchedule:
        return PumpSchedule(self.schedule, self.command_id == START, self.duration, self.for_user_id)

    @property
    def pause_end(self) -> datetime | None:
        return periods.midnight(self.paused_until, self.device.zone) if self.paused_until else None

    @property
    def effect(self) -> tuple[object, ...]:
        """Two schedules with the same effect are duplicates. One that runs only by hand is told apart by its name."""
        when = self.name if self.kind == self.Kind.MANUAL else self.schedule
        return when, self.command_id, self.parameters, self.duration_sec, self.for_user_id, self.field

    def is_finished(self, now: datetime) -> bool:
        return self.kind == self.Kind.DATE and not self.schedule.after(now)

    def clean(self, *, has_conditions: bool | None = None) -> None:
        """`has_conditions` is for a caller that is about to replace the stored weather conditions."""
        self.parameters, self.weekdays = self.parameters or {}, self.weekdays or []
        if not (self.station_id and self.command_id and self.kind in self.REQUIRED_FIELDS):
            return  # Those fields have their own errors.
        stations.check_not_swapped([self.device_id])
        self.command.check_for_people(self.parameters)
        if self.command_id in (START, STOP) and self.device.kind == DeviceKind.WEATHER_STATION:
            raise field_error("command", Reason.NO_PUMP.label, code="no_pump")
        self._check_kind()
        self._check_turn()
        self._check_skips(bool(self.pk and self.skip_if.exists()) if has_conditions is None else has_conditions)
        if not self.is_active:
            return
        now = timezone.now()
        stored = self.station.automations.filter(pk=self.pk, is_active=True).first()
        if stored and stored.schedule == self.schedule and self.is_finished(now):
            return  # It will never run again, so it may be renamed.
        self._check_times(now)
        if not (stored and stored.effect == self.effect):  # Duplicates that are stored already can still be edited.
            self._check_duplicates()
        self._check_conflicts(now)

    def _check_kind(self) -> None:
        errors = {}
        kind = f"“{self.get_kind_display()}”"
        for name in self.TIMING_FIELDS:
            is_required, is_given = name in self.REQUIRED_FIELDS[self.kind], bool(getattr(self, name))
            if is_required and not is_given:
                errors[name] = gettext("A schedule of the kind {} needs this.").format(kind), "required"
            elif is_given and not is_required:
                errors[name] = gettext("A schedule of the kind {} has no use for this.").format(kind), "unused"
        if self.duration_sec and self.command_id != START:
            errors["duration_sec"] = gettext("Only a start has a duration."), "not_a_start"
        if self.kind == self.Kind.WEEKLY and self.time and self.time.second:
            errors["time"] = gettext("A weekly schedule runs on whole minutes."), "not_whole_minute"
        if self.date and not 2020 <= self.date.year <= 2100:
            errors["date"] = gettext("The year must be from 2020 to 2100."), "out_of_range"
        if self.cron and (problem := _cron_problem(self.cron)):
            errors["cron"] = problem, "invalid_cron"
        if errors:
            raise ValidationError({name: ValidationError(text, code=code) for name, (text, code) in errors.items()})

    def _check_turn(self) -> None:
        if (self.for_user_id or self.field) and self.command_id != START:
            name = "for_user" if self.for_user_id else "field"
            raise field_error(name, gettext("Only a start is for a person or a field."), code="not_a_start")
        if self.for_user_id and not access.irrigators_of(self.device_id).filter(pk=self.for_user_id).exists():
            raise field_error("for_user", Reason.NOT_A_MEMBER.label, code="does_not_exist")

    def _check_skips(self, has_conditions: bool) -> None:
        if self.paused_until and not 2020 <= self.paused_until.year <= 2100:
            raise field_error("paused_until", gettext("The year must be from 2020 to 2100."), code="out_of_range")
        if not (self.paused_until or self.skip_next or has_conditions):
            return
        if self.command_id != START:
            raise field_error("command", gettext("Only a start can be paused or skipped."), code="not_a_start")
        if self.kind == self.Kind.MANUAL:
            raise field_error("kind", gettext("A run on request is never paused or skipped."), code="unused")

    def _check_times(self, now: datetime) -> None:
        field = {"cron": "cron", "interval": "interval_sec"}.get(self.kind, "time")
        if self.kind != self.Kind.MANUAL and not self.schedule.after(now):
            message = gettext("This would never fire.") if self.cron else gettext("This time has passed.")
            raise field_error(field, message, code="never_due")
        if gap := self.schedule.shortest_gap(now):
            if gap < schedules.SHORTEST_GAP:
                raise field_error(field, gettext("Runs must be at least five minutes apart."), code="too_frequent")
            if self.duration and gap < self.duration + timedelta(seconds=self.device.rest_sec):
                message = gettext("A run would not have ended, and rested, when the next is due.")
                raise field_error("duration_sec", message, code="runs_overlap")

    def _check_duplicates(self) -> None:
        for other in self.station.automations.filter(is_active=True).exclude(pk=self.pk):
            if other.effect == self.effect:
                message = gettext("“{}” already does the same at the same times.").format(other)
                raise ValidationError(message, code="duplicate")

    def _check_conflicts(self, now: datetime) -> None:
        others = self.station.automations.filter(is_active=True).exclude(pk=self.pk)
        if others.exclude(next_time=None).count() >= MAX_PER_DEVICE:
            message = gettext("A device has at most {} active schedules.").format(MAX_PER_DEVICE)
            raise ValidationError(message, code="too_many")
        if self.command_id not in (START, STOP):
            return
        rest = timedelta(seconds=self.device.rest_sec)
        for other in others.filter(command__in=[START, STOP]):
            if time := schedules.find_conflict(self.pump_schedule, other.pump_schedule, rest, now):
                message = gettext(
                    "This contradicts “{other}”: at {time} one stops the pump while the other wants it"
                    " running, or too shortly before it starts it."
                ).format(other=other, time=f"{time.astimezone(self.device.zone):%Y-%m-%d %H:%M}")
                raise ValidationError(message, code="conflict")
            if time := schedules.find_overlap(self.pump_schedule, other.pump_schedule, now):
                message = gettext("This overlaps “{other}”: at {time} the pump would run for two people.")
                local = f"{time.astimezone(self.device.zone):%Y-%m-%d %H:%M}"
                raise ValidationError(message.format(other=other, time=local), code="conflict")


def _cron_problem(line: str) -> str | None:
    if len(line.split()) != 5:
        return gettext("A cron line has five fields: minute, hour, day of the month, month and day of the week.")
    try:
        CronSim(line, datetime(2020, 1, 1, tzinfo=UTC))
    except CronSimError as error:
        parts = {
            "Bad minute": gettext("The minute"),
            "Bad hour": gettext("The hour"),
            "Bad day-of-month": gettext("The day of the month"),
            "Bad month": gettext("The month"),
            "Bad day-of-week": gettext("The day of the week"),
        }
        return gettext("{} in this line is malformed, or would never fire.").format(parts.get(str(error), error))
    return None
