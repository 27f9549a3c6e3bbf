from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import BaseValidator, MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from apps.accounts.models import User
from apps.core.models import Updated
from apps.devices.models import Site

TURKISH_LIMITS = [
    {"from_kva": 0, "lagging_pct": 33, "leading_pct": 20},
    {"from_kva": 50, "lagging_pct": 20, "leading_pct": 15},
]
TURKISH_EXEMPT_KW = Decimal(9)


def every_weekday() -> list[int]:
    return [1, 2, 3, 4, 5, 6, 7]


def currency_field() -> "models.CharField[str, str]":
    return models.CharField(
        _("currency"),
        max_length=3,
        default="TRY",
        validators=[RegexValidator(r"^[A-Z]{3}\Z", _("Use a code such as TRY."))],
    )


def amount_field(digits: int, places: int, highest: int | None = None, **options: Any) -> Any:
    validators: list[BaseValidator] = [MinValueValidator(Decimal(0))]
    if highest:
        validators.append(MaxValueValidator(Decimal(highest)))
    return models.DecimalField(max_digits=digits, decimal_places=places, validators=validators, **options)


class Tariff(Updated):
    """A price plan. Its prices change by versions."""

    name = models.CharField(_("name"), max_length=100)
    currency = currency_field()
    owner = models.ForeignKey(
        User,
        models.CASCADE,
        verbose_name=_("owner"),
        null=True,
        blank=True,
        help_text=_("Empty for one that all may use."),
    )

    class Meta:
        db_table = "tariffs"
        verbose_name = _("tariff")
        verbose_name_plural = _("tariffs")

    def __str__(self) -> str:
        return self.name


class TariffVersion(Updated):
    """A tariff's prices and limits between two local dates."""

    tariff = models.ForeignKey(Tariff, models.CASCADE, verbose_name=_("tariff"), related_name="versions")
    valid_from = models.DateField(_("valid from"))
    valid_until = models.DateField(
        _("valid until"), null=True, blank=True, help_text=_("Not included. Empty until the next version.")
    )
    reactive_exempt_kw = amount_field(
        8,
        2,
        null=True,
        blank=True,
        verbose_name=_("no reactive limits up to (kW)"),
        help_text=_("Supplies with this connection power or less are exempt."),
    )
    reactive_price = amount_field(
        14,
        6,
        verbose_name=_("reactive price"),
        null=True,
        blank=True,
        help_text=_("For a kvarh, with its taxes. Without it no charge is estimated."),
    )
    reactive_charges_all = models.BooleanField(
        _("past a limit, all reactive energy is charged"), default=True, help_text=_("Otherwise only the excess is.")
    )

    class Meta:
        db_table = "tariff_versions"
        verbose_name = _("tariff version")
        verbose_name_plural = _("tariff versions")
        ordering = ["valid_from"]
        constraints = [models.UniqueConstraint(fields=["tariff", "valid_from"], name="one_version_a_date")]

    def __str__(self) -> str:
        return _("{tariff} from {date}").format(tariff=self.tariff, date=self.valid_from)

    def clean(self) -> None:
        if self.valid_from and self.valid_until and self.valid_until <= self.valid_from:
            raise ValidationError({"valid_until": _("It is not included, so it must be after valid_from.")})


class TariffBand(Updated):
    """A price from a time of day until the next band's, round the clock, on some weekdays or all."""

    version = models.ForeignKey(TariffVersion, models.CASCADE, verbose_name=_("version"), related_name="bands")
    name = models.CharField(_("name"), max_length=40)
    start = models.TimeField(pgettext_lazy("of a period", "start"))
    weekdays = ArrayField(
        models.PositiveSmallIntegerField(validators=[MinValueValidator(1), MaxValueValidator(7)]),
        verbose_name=_("weekdays"),
        default=every_weekday,
        help_text=_("Monday is 1."),
    )
    price = amount_field(
        14,
        6,
        verbose_name=_("price"),
        help_text=_("For a kWh, with all charges that go by the kWh, but before the taxes below."),
    )

    class Meta:
        db_table = "tariff_bands"
        verbose_name = _("tariff band")
        verbose_name_plural = _("tariff bands")
        ordering = ["start", "id"]

    def __str__(self) -> str:
        return self.name


def check_week(bands: Sequence[TariffBand]) -> None:
    """Refuse bands that leave a moment of the week without a price, or give it two."""
    if not bands:
        raise ValidationError(_("A version needs at least one band."))
    for weekday in every_weekday():
        name = WEEKDAYS[weekday - 1]
        starts = [band.start for band in bands if weekday in band.weekdays]
        if not starts:
            raise ValidationError(_("No band holds on {}.").format(name))
        if len(set(starts)) < len(starts):
            raise ValidationError(_("Two bands have the same start on {}.").format(name))


class TariffTax(Updated):
    """A percentage on top of what a version's bands cost."""

    version = models.ForeignKey(TariffVersion, models.CASCADE, verbose_name=_("version"), related_name="taxes")
    name = models.CharField(_("name"), max_length=40)
    percent = amount_field(6, 3, 100, verbose_name=_("percent"))
    is_compound = models.BooleanField(
        _("compound"),
        default=False,
        help_text=_("It is also levied on the taxes that are not compound, as VAT often is."),
    )

    class Meta:
        db_table = "tariff_taxes"
        verbose_name = _("tariff tax")
        ordering = ["is_compound", "id"]
        verbose_name_plural = _("tariff taxes")

    def __str__(self) -> str:
        return self.name


class ReactiveLimit(Updated):
    """The reactive energy that a month may have, as percentages of its active energy."""

    version = models.ForeignKey(
        TariffVersion, models.CASCADE, verbose_name=_("version"), related_name="reactive_limits"
    )
    from_kva = models.PositiveIntegerField(_("from (kVA)"), help_text=_("It holds for this installed power and more."))
    lagging_pct = amount_field(5, 2, 100, verbose_name=_("lagging (%)"))
    leading_pct = amount_field(5, 2, 100, verbose_name=_("leading (%)"))

    class Meta:
        db_table = "tariff_reactive_limits"
        verbose_name = _("reactive limit")
        verbose_name_plural = _("reactive limits")
        ordering = ["from_kva"]
        constraints = [models.UniqueConstraint(fields=["version", "from_kva"], name="one_limit_a_power")]

    def __str__(self) -> str:
        return _("From {} kVA").format(self.from_kva)


class Contract(Updated):
    """The tariff and contract power that a site has from a date on."""

    site = models.ForeignKey(Site, models.CASCADE, verbose_name=_("site"), related_name="contracts")
    tariff = models.ForeignKey(Tariff, models.RESTRICT, verbose_name=_("tariff"), related_name="contracts")
    start = models.DateField(pgettext_lazy("of a period", "start"), default=date(2020, 1, 1))
    power_kva = amount_field(8, 2, verbose_name=_("contract power (kVA)"))
    installed_kva = amount_field(
        8,
        2,
        null=True,
        blank=True,
        verbose_name=_("installed power (kVA)"),
        help_text=_("It decides which reactive limits hold. If empty, the contract power does."),
    )
    connection_kw = amount_field(
        8,
        2,
        null=True,
        blank=True,
        verbose_name=_("connection power (kW)"),
        help_text=_("It decides whether the supply is exempt from reactive limits. If empty, the contract power does."),
    )

    class Meta:
        db_table = "site_contracts"
        verbose_name = _("contract")
        verbose_name_plural = _("contracts")
        ordering = ["start"]
        constraints = [models.UniqueConstraint(fields=["site", "start"], name="one_contract_a_date")]

    def __str__(self) -> str:
        return f"{self.site}: {self.tariff}"


class Entry(Updated):
    """An income or an expense of a site, other than its energy."""

    class Kind(models.TextChoices):
        INCOME = "income", _("Income")
        EXPENSE = "expense", _("Expense")

    site = models.ForeignKey(Site, models.CASCADE, verbose_name=_("site"), related_name="entries")
    date = models.DateField(_("date"))
    kind = models.CharField(_("kind"), max_length=7, choices=Kind)
    category = models.CharField(_("category"), max_length=60)
    amount = amount_field(14, 2, verbose_name=_("amount"))
    currency = currency_field()
    note = models.CharField(_("note"), max_length=300, blank=True)

    class Meta:
        db_table = "finance_entries"
        verbose_name = _("entry")
        verbose_name_plural = _("entries")

    def __str__(self) -> str:
        return f"{self.category}: {self.amount} {self.currency}"
