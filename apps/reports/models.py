from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project
from apps.devices.models import device_reference


class DayTotal(models.Model):
    """A device's amounts of one local day. It holds no price, so a change of tariff never makes it wrong."""

    pk = models.CompositePrimaryKey("device_id", "day")
    device = device_reference()
    day = models.DateField()
    start_time = models.DateTimeField(help_text="Nothing of the day's amounts lies before it.")
    end_time = models.DateTimeField(help_text="Nothing of the day's amounts lies after it.")
    estimated_kwh = models.FloatField()
    lagging_kvarh = models.FloatField()
    leading_kvarh = models.FloatField()
    m3 = models.FloatField(null=True, help_text="Null if no water was measured.")
    estimated_m3 = models.FloatField()
    kwh_until = ArrayField(models.FloatField(), help_text="From midnight up to 00:30, 01:00, ... 24:00 by the clock.")

    class Meta:
        db_table = "report_days"
        default_permissions = ()


class ProjectReport(Project):
    """A project, as the admin lists it under Reports."""

    class Meta:
        proxy = True
        default_permissions = ("view",)
        verbose_name = _("project report")
        verbose_name_plural = _("project reports")
