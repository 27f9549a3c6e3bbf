from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project
from apps.core.models import Updated
from apps.core.validators import finite
from apps.devices.field_errors import field_error
from apps.devices.models.device import Device, validate_ct_ratio
from apps.devices.models.dictionaries import District, EquipmentType, ManufacturerModel, Province

MOTOR, CURRENT_TRANSFORMER = "motor", "current_transformer"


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


class Equipment(Updated):
    """A motor, pump, transformer or current transformer at a site, with its nameplate."""

    site = models.ForeignKey(Site, models.CASCADE, verbose_name=_("site"), related_name="equipment")
    type = models.ForeignKey(EquipmentType, models.PROTECT, verbose_name=_("type"))
    model = models.ForeignKey(ManufacturerModel, models.PROTECT, verbose_name=_("model"), null=True, blank=True)
    name = models.CharField(_("name"), max_length=100, blank=True)
    nameplate = models.JSONField(
        _("nameplate"), default=dict, blank=True, help_text=_("Its values; any left out come from its model.")
    )
    device = models.ForeignKey(
        Device,
        models.SET_NULL,
        verbose_name=_("device"),
        null=True,
        blank=True,
        related_name="equipment",
        help_text=_("The device that measures it."),
    )

    class Meta:
        db_table = "equipment"
        verbose_name = _("equipment")
        verbose_name_plural = _("equipment")
        constraints = [models.UniqueConstraint(fields=["device", "type"], name="one_of_a_type_a_device")]

    def __str__(self) -> str:
        return self.name or self.type_id

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        if self.device and self.type_id == CURRENT_TRANSFORMER:
            Device.objects.filter(pk=self.device_id).update(ct_ratio=self.ratio, update_time=self.update_time)

    @property
    def values(self) -> dict[str, float]:
        return (self.model.specs if self.model else {}) | self.nameplate

    @property
    def ratio(self) -> float:
        return self.values["primary_a"] / self.values["secondary_a"]

    def clean(self) -> None:
        self.nameplate = self.nameplate or {}
        if not (self.type_id and self.site_id):
            return
        self.type.check_values(self.nameplate, "nameplate")
        if self.model and self.model.equipment_type_id != self.type_id:
            raise field_error("model", _("This is not a model of a {}.").format(self.type), code="wrong_type")
        if self.device and not self.site.placements.filter(device=self.device, end_time=None).exists():
            raise field_error("device", _("This device is not at that site."), code="not_at_site")
        if self.device and self.device.equipment.filter(type=self.type).exclude(pk=self.pk).exists():
            raise field_error("device", _("This device already measures a {}.").format(self.type), code="unique")
        if self.type_id == CURRENT_TRANSFORMER:
            if not {"primary_a", "secondary_a"} <= self.values.keys():
                message = _("A current transformer needs primary_a and secondary_a.")
                raise field_error("nameplate", message, code="required")
            validate_ct_ratio(self.ratio)
