from collections.abc import Collection
from datetime import date
from typing import Any

from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.core.envelope import Cause
from apps.core.models import Created, Updated
from apps.core.publishing import publish_all
from apps.devices import events
from apps.devices.field_errors import field_error
from apps.devices.models.device import Device, validate_ct_ratio
from apps.devices.models.dictionaries import EquipmentType, ManufacturerModel
from apps.devices.models.sites import Site

MOTOR, PUMP, WELL, CURRENT_TRANSFORMER = "motor", "pump", "well", "current_transformer"
LIFTS = {"lift_m", "sensor_depth_m", "gauge_height_m"}  # Each is a way to know how high a well's water is lifted.


class Equipment(Updated):
    """A motor, pump, well, transformer or current transformer at a site, with its nameplate."""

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
    since = models.DateField(
        _("since"),
        null=True,
        blank=True,
        help_text=_("The date on which it replaced another. If empty, it has always been there."),
    )

    class Meta:
        db_table = "equipment"
        verbose_name = _("equipment")
        verbose_name_plural = _("equipment")
        constraints = [models.UniqueConstraint(fields=["device", "type"], name="one_of_a_type_a_device")]

    def __str__(self) -> str:
        return self.name or str(self.type)

    @transaction.atomic
    def save(self, *args: Any, **kwargs: Any) -> None:
        stored = Equipment.objects.filter(pk=self.pk).first()
        if stored and stored.device_id and not self.device_id:
            detach(Equipment.objects.filter(pk=self.pk))
        detach(self._replaced())
        is_first_use = not stored or not (stored.device_id or stored.detachments.exists())
        if self.device and not self.since and is_first_use and self._follows_another():
            self.since = self._today()
        super().save(*args, **kwargs)
        if self.device and self.type_id == CURRENT_TRANSFORMER:
            Device.objects.filter(pk=self.device_id).update(ct_ratio=self.ratio, update_time=self.update_time)
        if not stored or stored._facts != self._facts:
            self.announce_change()
        if stored and (stored.site_id, stored.type_id) != (self.site_id, self.type_id):
            stored.announce_change()

    @transaction.atomic
    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        self.announce_change()
        return super().delete(*args, **kwargs)

    @property
    def _facts(self) -> tuple[object, ...]:
        return self.site_id, self.type_id, self.device_id, self.since, self.values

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
        self._check_since()
        if self.type_id == CURRENT_TRANSFORMER:
            if not {"primary_a", "secondary_a"} <= self.values.keys():
                message = _("A current transformer needs primary_a and secondary_a.")
                raise field_error("nameplate", message, code="required")
            validate_ct_ratio(self.ratio)
        if self.type_id == WELL and len(LIFTS & self.values.keys()) > 1:
            message = _("Give only one of {}.")
            raise field_error("nameplate", message.format(", ".join(sorted(LIFTS))), code="contradictory")

    def validate_constraints(self, exclude: Collection[str] | None = None) -> None:
        """A form must not refuse a replacement as a second of its type, since `save` detaches the first."""
        super().validate_constraints({*(exclude or ()), "device"})

    def _check_since(self) -> None:
        if self.since and not date(2019, 1, 1) <= self.since <= self._today():
            raise field_error("since", _("It must be from 2019 on, and not in the future."), code="out_of_range")
        if not (replaced := self._replaced().first()):
            return
        if not self.since:
            message = _("This device already measures a {}. Give `since` if this one has replaced it.")
            raise field_error("device", message.format(self.type), code="unique")
        if replaced.since and self.since < replaced.since:
            message = _("The equipment that it replaces came only on {}.")
            raise field_error("since", message.format(replaced.since), code="out_of_range")

    def _today(self) -> date:
        return timezone.localdate(timezone=self.site.zone)

    def _replaced(self) -> "models.QuerySet[Equipment]":
        if not self.device:
            return Equipment.objects.none()
        return self.device.equipment.filter(type=self.type_id).exclude(pk=self.pk)

    def _follows_another(self) -> bool:
        """Whether its device has measured other equipment of its type at this site before."""
        detached = Detachment.objects.filter(device=self.device_id, equipment__site=self.site_id)
        return detached.filter(equipment__type=self.type_id).exists()

    def announce_change(self) -> None:
        """Have whatever rests on its nameplate worked out again, for each device that its site has had."""
        if self.type_id in (MOTOR, PUMP):
            device_ids = set(self.site.placements.values_list("device", flat=True))
            publish_all(events.NameplateChanged(Cause.of_device(each), equipment=self.pk) for each in device_ids)


class Detachment(Created):
    """Until `time`, a device measured this equipment. Then it was replaced, or the device left."""

    equipment = models.ForeignKey(Equipment, models.CASCADE, related_name="detachments")
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    time = models.DateTimeField()

    class Meta:
        db_table = "detachments"
        default_permissions = ()


def detach(equipment: models.QuerySet[Equipment]) -> None:
    """Take equipment from its device. Its nameplate still applies to the time until now."""
    now = timezone.now()
    Detachment.objects.bulk_create(Detachment(equipment=each, device_id=each.device_id, time=now) for each in equipment)
    equipment.update(device=None)
