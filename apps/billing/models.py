from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Language, Project, User
from apps.commands.models import FIELD_LENGTH
from apps.core import locks
from apps.core.models import Created, Updated
from apps.devices.field_errors import field_error
from apps.devices.models import Site, device_reference
from apps.devices.names import name_of
from apps.finance.models import amount_field, currency_field

DATE_LIMITS = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2199, 1, 1))]
MAX_BANDS = 24


def lock(*project_ids: int) -> None:
    locks.hold(locks.Lock.BILLING, project_ids)


class Unit(models.TextChoices):
    HOUR = "hour", _("hour")
    M3 = "m3", "m³"
    KWH = "kwh", "kWh"


class BillingSettings(Updated):
    """How a project bills. A project without a row has the defaults."""

    project = models.OneToOneField(Project, models.CASCADE, verbose_name=_("project"), related_name="billing")
    currency = currency_field()
    is_prepaid = models.BooleanField(
        _("prepaid"), default=False, help_text=_("A start for a member needs credit, and the run ends with it.")
    )

    class Meta:
        db_table = "billing_settings"
        verbose_name = verbose_name_plural = _("billing settings")

    def __str__(self) -> str:
        return str(self.project)

    @classmethod
    def of(cls, project: Project) -> "BillingSettings":
        return cls.objects.filter(project=project).first() or cls(project=project)

    def is_currency_in_use(self) -> bool:
        return (
            self.project.prices.exists()
            or self.project.statements.exists()
            or self.project.charges.exclude(amount=0).exists()
            or Payment.objects.filter(account__project=self.project).exists()
        )

    def clean(self) -> None:
        if not self.project_id:
            return
        lock(self.project_id)
        stored = BillingSettings.of(self.project).currency
        if self.currency != stored and self.is_currency_in_use():
            message = _("The project already has prices, payments or statements in {}.").format(stored)
            raise field_error("currency", message, code="in_use")


class SiteMove(Created):
    """A site changed its project at `create_time`. Its earlier water is still billed by the project that it left."""

    site = models.ForeignKey(Site, models.CASCADE, verbose_name=_("site"), related_name="moves")
    old_project = models.ForeignKey(Project, models.SET_NULL, verbose_name=_("project"), null=True, related_name="+")

    class Meta:
        db_table = "billing_site_moves"
        verbose_name = _("former site")
        verbose_name_plural = _("former sites")
        ordering = ["create_time", "id"]
        default_permissions = ("view", "delete")

    def __str__(self) -> str:
        return f"{self.site}, {self.old_project}"


class Price(Updated):
    """What a project charges for water between two local dates."""

    project = models.ForeignKey(Project, models.PROTECT, verbose_name=_("project"), related_name="prices")
    site = models.ForeignKey(
        Site,
        models.CASCADE,
        verbose_name=_("site"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("Empty for every site that has no price of its own."),
    )
    unit = models.CharField(_("unit"), max_length=4, choices=Unit)
    valid_from = models.DateField(_("valid from"), validators=DATE_LIMITS)
    valid_until = models.DateField(
        _("valid until"), null=True, blank=True, validators=DATE_LIMITS, help_text=_("Not included. Empty for no end.")
    )

    class Meta:
        db_table = "water_prices"
        verbose_name = _("water price")
        verbose_name_plural = _("water prices")

    def __str__(self) -> str:
        return _("{tariff} from {date}").format(tariff=self.site or self.project, date=self.valid_from)

    def clean(self) -> None:
        """The lock lasts until the price is saved, so of two that overlap and race, the second is refused."""
        if not (self.project_id and self.valid_from):
            return
        if self.valid_until and self.valid_until <= self.valid_from:
            message = _("It is not included, so it must be after valid_from.")
            raise field_error("valid_until", message, code="before_start")
        if self.site and not sites_billed_by(self.project_id).filter(pk=self.site.pk).exists():
            raise field_error("site", _("This site does not belong to the project."), code="not_in_project")
        lock(self.project_id)
        others = Price.objects.filter(project=self.project_id, site=self.site).exclude(pk=self.pk)
        others = others.filter(valid_from__lt=self.valid_until or date.max).exclude(valid_until__lte=self.valid_from)
        if other := others.order_by("valid_from").first():
            text = _("It overlaps price {id}, which holds on {date} too. End the earlier one first, with valid_until.")
            overlap = text.format(id=other.pk, date=max(other.valid_from, self.valid_from))
            raise field_error("valid_from", overlap, code="overlap")


def sites_billed_by(project_id: int) -> models.QuerySet[Site]:
    """The project's sites, and those that have left it."""
    left = SiteMove.objects.filter(old_project=project_id).values("site")
    return Site.objects.filter(Q(project=project_id) | Q(pk__in=left))


class PriceBand(models.Model):
    """The price of one unit from a time of day until the next band's, round the clock."""

    water_price = models.ForeignKey(Price, models.CASCADE, verbose_name=_("water price"), related_name="bands")
    name = models.CharField(_("name"), max_length=40, blank=True)
    start = models.TimeField(_("start time"), default=time)  # A fixed midnight fails Django's check at midnight.
    price = amount_field(12, 4, verbose_name=_("price"), help_text=_("For one unit, with any taxes."))

    class Meta:
        db_table = "water_price_bands"
        verbose_name = _("time band")
        verbose_name_plural = _("time bands")
        ordering = ["start"]

    def __str__(self) -> str:
        return self.name


def check_bands(bands: Sequence[PriceBand]) -> None:
    if not 1 <= len(bands) <= MAX_BANDS:
        raise ValidationError(_("A price needs from 1 to {} bands.").format(MAX_BANDS), code="band_count")
    if len({band.start for band in bands}) < len(bands):
        raise ValidationError(_("Two bands have the same start."), code="unique")
    if any(band.start.second or band.start.microsecond for band in bands):
        raise ValidationError(_("A band starts on a whole minute."), code="invalid")


class Account(Created):
    """A person's money in a project. It outlives their membership, and their login too."""

    project = models.ForeignKey(Project, models.CASCADE, verbose_name=_("project"), related_name="accounts")
    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="billing_accounts")

    class Meta:
        db_table = "member_accounts"
        verbose_name = _("member's account")
        verbose_name_plural = _("members' accounts")
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_account_a_project_and_user")]

    def __str__(self) -> str:
        return f"{name_of(self.user)}, {self.project}"


class Charge(models.Model):
    """A part of a spell that has one price, or none. Its amount is its quantity times its price, rounded once.

    A day's charges are replaced with its spells, so nothing may refer to one. Those of a deleted site stay as they are.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="charges", db_index=False)
    account = models.ForeignKey(Account, models.RESTRICT, null=True, related_name="charges")
    site = models.ForeignKey(Site, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    device = device_reference()
    field = models.CharField(max_length=FIELD_LENGTH, blank=True)
    start_time = models.DateTimeField()
    end_time = models.DateTimeField()
    time_zone = models.CharField(max_length=64)
    day = models.DateField(help_text="The local date.")

    hours = models.DecimalField(max_digits=8, decimal_places=4)
    m3 = models.DecimalField(max_digits=24, decimal_places=3, null=True)
    kwh = models.DecimalField(max_digits=24, decimal_places=3, null=True)
    hours_estimated = models.BooleanField(help_text="The irrigation's start or end is uncertain.")
    m3_estimated = models.BooleanField()
    kwh_estimated = models.BooleanField()

    unit = models.CharField(max_length=4, choices=Unit, null=True, help_text="Null if no price applied.")
    price = models.DecimalField(max_digits=12, decimal_places=4, null=True)
    price_from = models.DateField(null=True)
    price_until = models.DateField(null=True)
    is_site_price = models.BooleanField(default=False)
    band = models.CharField(max_length=40, blank=True)
    band_start = models.TimeField(null=True)
    band_end = models.TimeField(null=True)
    quantity = models.DecimalField(
        max_digits=25, decimal_places=4, null=True, help_text="Null if no price applied, or its unit was not measured."
    )
    amount = models.DecimalField(max_digits=32, decimal_places=2, default=Decimal(0))

    class Meta:
        db_table = "water_charges"
        indexes = [models.Index(fields=["device", "start_time"]), models.Index(fields=["project", "day"])]
        default_permissions = ()

    @property
    def is_estimated(self) -> bool:
        """Whether the quantity that is charged is an estimate."""
        by_unit = {"hour": self.hours_estimated, "m3": self.m3_estimated, "kwh": self.kwh_estimated}
        return by_unit.get(self.unit or "", False)


class Payment(Created):
    """Money that is credited to an account, or debited if it is negative. A wrong one is reversed, never changed."""

    class Kind(models.TextChoices):
        PAYMENT = "payment", _("Payment")
        OPENING = "opening", _("Balance from earlier books")
        ADJUSTMENT = "adjustment", _("Adjustment")
        REVERSAL = "reversal", _("Reversal")

    account = models.ForeignKey(Account, models.PROTECT, verbose_name=_("member's account"), related_name="payments")
    kind = models.CharField(_("kind"), max_length=10, choices=Kind, default=Kind.PAYMENT)
    date = models.DateField(_("date"), validators=DATE_LIMITS)
    amount = models.DecimalField(
        _("amount"), max_digits=14, decimal_places=2, help_text=_("Above zero for the member, below zero for a debt.")
    )
    currency = currency_field()
    note = models.CharField(_("note"), max_length=200, blank=True, help_text=_("The member sees it."))
    reverses = models.OneToOneField(
        "self", models.PROTECT, verbose_name=_("reverses"), null=True, editable=False, related_name="reversal"
    )
    entered_by = models.ForeignKey(
        User, models.SET_NULL, verbose_name=_("entered by"), null=True, editable=False, related_name="+"
    )

    class Meta:
        db_table = "payments"
        verbose_name = _("payment")
        verbose_name_plural = _("payments")

    def __str__(self) -> str:
        return f"{self.date}: {self.amount} {self.currency}"


class Statement(Created):
    """An issued statement. It holds all that it shows, so that no later change reaches it.

    It is of an account, or of the water at a project's site, or, without a project, of a site's energy.
    """

    project = models.ForeignKey(
        Project, models.PROTECT, verbose_name=_("project"), null=True, blank=True, related_name="statements"
    )
    account = models.ForeignKey(
        Account, models.PROTECT, verbose_name=_("member's account"), null=True, blank=True, related_name="statements"
    )
    site = models.ForeignKey(Site, models.SET_NULL, verbose_name=_("site"), null=True, blank=True, related_name="+")
    number = models.PositiveIntegerField(_("number"), help_text=_("Counted in its project, or else in its site."))
    start = models.DateField(_("period start"))
    end = models.DateField(_("period end"), help_text=_("Not included."))
    language = models.CharField(_("language"), max_length=2, choices=Language)
    content = models.JSONField()
    stated = models.JSONField(help_text="All that this and earlier statements have shown. The next one compares it.")
    issued_by = models.ForeignKey(User, models.SET_NULL, verbose_name=_("issued by"), null=True, related_name="+")

    class Meta:
        db_table = "statements"
        verbose_name = _("statement")
        verbose_name_plural = _("statements")
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="one_statement_a_number"),
            models.UniqueConstraint(fields=["site", "number"], condition=Q(project=None), name="one_a_site_and_number"),
        ]

    def __str__(self) -> str:
        return _("Statement {}").format(self.number)
