from datetime import date
from decimal import Decimal

from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from apps.core import locks
from apps.core.models import Updated
from apps.devices.field_errors import field_error
from apps.devices.models import Site, Station
from apps.wells.trend import Decline

LONGEST_PERMIT_DAYS = 2 * 366


def hold_permits(site_id: int) -> None:
    locks.hold(locks.Lock.PERMITS, [site_id % locks.SLOTS])


class Permit(Updated):
    """The water that may be drawn at a site in a year or a season."""

    site = models.ForeignKey(Site, models.CASCADE, verbose_name=_("site"), related_name="permits")
    name = models.CharField(_("name"), max_length=100, blank=True, help_text=_("Such as the permit's number."))
    start = models.DateField(pgettext_lazy("of a period", "start"))
    end = models.DateField(pgettext_lazy("of a period", "end"), help_text=_("The day after its last."))
    m3 = models.DecimalField(
        _("quota (m³)"), max_digits=13, decimal_places=3, validators=[MinValueValidator(Decimal(1))]
    )
    refuses_starts = models.BooleanField(
        _("refuses starts"),
        default=False,
        help_text=_("Once the quota is used up, Qapu starts no pump at this site. It never stops one for that."),
    )
    is_used_up = models.BooleanField(_("is used up"), default=False, editable=False)  # as of `check_time`
    warned_percent = models.PositiveSmallIntegerField(default=0, editable=False)
    check_time = models.DateTimeField(null=True, editable=False)

    class Meta:
        db_table = "permits"
        verbose_name = _("permit")
        verbose_name_plural = _("permits")

    def __str__(self) -> str:
        return f"{self.site}: {self.name or self.start}"

    def clean(self) -> None:
        if not (self.site_id and self.start and self.end):
            return  # Those fields have their own errors.
        if not date(2019, 1, 1) <= self.start <= date(2100, 1, 1):
            raise field_error("start", _("The year must be from 2019 to 2099."), code="out_of_range")
        if not 0 < (self.end - self.start).days <= LONGEST_PERMIT_DAYS:
            raise field_error("end", _("It must be after the start, by at most two years."), code="out_of_range")
        hold_permits(self.site_id)  # until the caller has saved it
        others = self.site.permits.filter(start__lt=self.end, end__gt=self.start).exclude(pk=self.pk)
        if other := others.first():
            message = _("This overlaps the permit from {start} up to {end}.").format(start=other.start, end=other.end)
            raise field_error("start", message, code="overlap")


class Trend(Updated):
    """The last verdict on a pump's efficiency. Its figures are null unless that is falling."""

    station = models.OneToOneField(Station, models.CASCADE, verbose_name=_("device"), related_name="trend")
    due_time = models.DateTimeField(null=True, db_index=True, editable=False)  # when it is next to be judged
    since = models.DateTimeField(_("since"), null=True)
    kwh_per_m3 = models.FloatField(_("kWh for a m³"), null=True)
    usual_kwh_per_m3 = models.FloatField(_("usual kWh for a m³"), null=True)
    monthly_m3 = models.FloatField(_("m³ a month"), null=True)
    monthly_cost = models.DecimalField(_("extra cost a month"), max_digits=24, decimal_places=2, null=True)
    currency = models.CharField(_("currency"), max_length=3, blank=True, db_default="")

    class Meta:
        db_table = "efficiency_trends"
        verbose_name = _("falling efficiency")
        verbose_name_plural = _("falling efficiency")
        default_permissions = ["view"]

    def __str__(self) -> str:
        return str(self.station)

    @property
    def decline(self) -> Decline | None:
        return Decline(*(getattr(self, name) for name in Decline._fields)) if self.since else None
