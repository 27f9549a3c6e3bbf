from django.db import models
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from apps.automation.models.automations import Automation
from apps.commands.models import Command, Reason
from apps.core.models import Updated
from apps.devices.models import Device


class Skip(models.TextChoices):
    """Why a start was left out on purpose."""

    PAUSED = "PAUSED", _("The schedule is paused.")
    SKIP_NEXT = "SKIP_NEXT", _("Someone asked to skip this run.")
    WEATHER = "WEATHER", _("A weather condition is met.")


class AutomationRun(Updated):
    """One due time of an automation. It outlives its automation."""

    class Status(models.TextChoices):
        REQUESTED = "requested", _("Requested")
        REFUSED = "refused", _("Refused")
        MISSED = "missed", _("Missed")
        SKIPPED = "skipped", _("Skipped")

    automation = models.ForeignKey(
        Automation, models.SET_NULL, verbose_name=_("automation"), null=True, related_name="runs"
    )
    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="+")
    due_time = models.DateTimeField(_("due time"))
    status = models.CharField(_("status"), max_length=9, choices=Status)
    reason = models.CharField(_("reason"), max_length=20, choices=[*Reason.choices, *Skip.choices], blank=True)
    weather = models.JSONField(_("weather"), default=list, db_default=[])  # a list of `weather.Finding`
    command = models.ForeignKey(Command, models.PROTECT, verbose_name=_("command"), null=True, related_name="+")

    class Meta:
        db_table = "automation_runs"
        verbose_name = _("automation run")
        verbose_name_plural = _("automation runs")
        constraints = [models.UniqueConstraint(fields=["automation", "due_time"], name="one_run_a_due_time")]

    def __str__(self) -> str:
        due = self.due_time.astimezone(self.device.zone)
        return _("Run of {}").format(date_format(due, "DATETIME_FORMAT"))
