from django.contrib.postgres.fields import ArrayField
from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Updated
from apps.devices import versions
from apps.devices.field_errors import field_error


class Named(Updated):
    name = models.CharField(_("name"), max_length=60)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Country(Named):
    """A country."""

    code = models.CharField(_("code"), primary_key=True, max_length=2, help_text=_("ISO 3166, such as TR."))

    class Meta:
        db_table = "countries"
        verbose_name = _("country")
        verbose_name_plural = _("countries")


class Province(Named):
    """A province of a country."""

    country = models.ForeignKey(Country, models.PROTECT, verbose_name=_("country"))

    class Meta:
        db_table = "provinces"
        verbose_name = _("province")
        verbose_name_plural = _("provinces")
        constraints = [models.UniqueConstraint(fields=["country", "name"], name="one_province_a_name")]


class District(Named):
    """A district of a province."""

    province = models.ForeignKey(Province, models.PROTECT, verbose_name=_("province"))

    class Meta:
        db_table = "districts"
        verbose_name = _("district")
        verbose_name_plural = _("districts")
        constraints = [models.UniqueConstraint(fields=["province", "name"], name="one_district_a_name")]


class MobileOperator(Named):
    """A cellular network, by the codes that a modem reports."""

    mcc = models.PositiveSmallIntegerField("MCC")
    mnc = models.PositiveSmallIntegerField("MNC")

    class Meta:
        db_table = "operators"
        verbose_name = _("mobile operator")
        verbose_name_plural = _("mobile operators")
        constraints = [models.UniqueConstraint(fields=["mcc", "mnc"], name="one_operator_a_code")]


class Manufacturer(Named):
    """A maker of devices or equipment."""

    class Meta:
        db_table = "manufacturers"
        verbose_name = _("manufacturer")
        verbose_name_plural = _("manufacturers")
        constraints = [models.UniqueConstraint(fields=["name"], name="one_manufacturer_a_name")]


class EquipmentType(Updated):
    """A kind of equipment, and the values that its nameplate has."""

    name = models.SlugField(_("name"), primary_key=True, max_length=40)
    nameplate_fields = ArrayField(
        models.SlugField(max_length=40), verbose_name=_("nameplate fields"), default=list, blank=True
    )

    class Meta:
        db_table = "equipment_types"
        verbose_name = _("equipment type")
        verbose_name_plural = _("equipment types")

    def __str__(self) -> str:
        return str(_(self.name.replace("_", " ")))

    def check_values(self, values: object, field: str) -> None:
        if not isinstance(values, dict) or not values.keys() <= set(self.nameplate_fields):
            names = ", ".join(self.nameplate_fields)
            raise field_error(field, _("A {type} has only {names}.").format(type=self, names=names), code="unknown_key")
        for name, value in values.items():
            if type(value) not in (int, float) or not 0 < value < 1e9:
                raise field_error(field, _("{} must be a number above 0.").format(name), code="out_of_range")


class DeviceKind(models.TextChoices):
    PUMP = "pump", _("Pump")
    WEATHER_STATION = "weather_station", _("Weather station")


class ManufacturerModel(Named):
    """A model of equipment or, without a type, of device. Register bits can have other names on each."""

    manufacturer = models.ForeignKey(
        Manufacturer, models.PROTECT, verbose_name=_("manufacturer"), null=True, blank=True
    )
    equipment_type = models.ForeignKey(
        EquipmentType, models.PROTECT, verbose_name=_("equipment type"), null=True, blank=True
    )
    kind = models.CharField(
        _("kind"),
        max_length=15,
        choices=DeviceKind,
        blank=True,
        help_text=_("For a model of device. Empty lets its packets decide."),
    )
    specs = models.JSONField(
        _("specs"), default=dict, blank=True, help_text=_("Nameplate values that all of them share.")
    )
    lowest_firmware = models.CharField(
        _("lowest firmware"),
        max_length=32,
        blank=True,
        db_default="",
        default="",
        validators=[RegexValidator(versions.PATTERN, _("A version is numbers with dots, such as 04.10.23."))],
        help_text=_("The lowest version that gets firmware commands. If it is empty, any version above 04.00.07 does."),
    )

    class Meta:
        db_table = "manufacturer_models"
        verbose_name = _("model")
        verbose_name_plural = _("models")
        constraints = [
            models.UniqueConstraint(fields=["manufacturer", "name"], nulls_distinct=False, name="one_model_a_name")
        ]

    def clean(self) -> None:
        self.specs = self.specs or {}
        if self.equipment_type:
            self.equipment_type.check_values(self.specs, "specs")
