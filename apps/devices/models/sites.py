from collections.abc import Callable
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project
from apps.core.models import Updated
from apps.core.validators import finite
from apps.devices.field_errors import field_error
from apps.devices.models.device import Device
from apps.devices.models.dictionaries import District, Province


def within(limit: int) -> list[Callable[[float], None]]:
    return [MinValueValidator(-limit), MaxValueValidator(limit), finite]


class Site(Updated):
    """A well or a field. It keeps its history when its device is replaced or changes hands."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, verbose_name=_("owner"), related_name="sites")
    name = models.CharField(_("name"), max_length=100)
    project = models.ForeignKey(
        Project,
        models.SET_NULL,
        verbose_name=_("project"),
        null=True,
        blank=True,
        related_name="sites",
        help_text=_("Its admins see and manage the site and its costs."),
    )
    province = models.ForeignKey(Province, models.PROTECT, verbose_name=_("province"), null=True, blank=True)
    district = models.ForeignKey(District, models.PROTECT, verbose_name=_("district"), null=True, blank=True)
    address = models.CharField(_("address"), max_length=300, blank=True)
    latitude = models.FloatField(_("latitude"), null=True, blank=True, validators=within(90))
    longitude = models.FloatField(_("longitude"), null=True, blank=True, validators=within(180))

    class Meta:
        db_table = "sites"
        verbose_name = _("site")
        verbose_name_plural = _("sites")

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        """That of its newest device."""
        newest = self.placements.last()
        return newest.zone if newest else ZoneInfo(settings.QAPU_TIME_ZONE)

    def clean(self) -> None:
        if self.district and self.district.province_id != self.province_id:
            raise field_error("district", _("This district is not in that province."), code="wrong_province")


class Placement(Updated):
    """The time that a device spent at a site. The current one has no end."""

    site = models.ForeignKey(Site, models.CASCADE, verbose_name=_("site"), related_name="placements")
    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="placements")
    start_time = models.DateTimeField(_("start time"))
    end_time = models.DateTimeField(_("end time"), null=True)
    time_zone = models.CharField(
        _("time zone"), max_length=64, blank=True, editable=False, help_text=_("The device's, when it left.")
    )

    class Meta:
        db_table = "placements"
        verbose_name = _("placement")
        verbose_name_plural = _("placements")
        ordering = ["start_time", "id"]
        constraints = [models.UniqueConstraint(fields=["device"], condition=models.Q(end_time=None), name="one_place")]

    def __str__(self) -> str:
        return _("{device} at {site}").format(device=self.device_id, site=self.site)

    @property
    def zone(self) -> ZoneInfo:
        """The time zone for pricing its energy. It is fixed when the device leaves, so no past bill can change."""
        return ZoneInfo(self.time_zone or self.device.time_zone)
