"""What a statement holds, in no particular language. Issued ones are stored so, and a new field needs a default."""

from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Literal, NamedTuple

import msgspec

from apps.finance.arithmetic import CENT, rounded

ZERO = Decimal("0.00")
PERCENT = "percent"  # the unit of a tax, whose quantity is the money that it is levied on


class Period(NamedTuple):
    start: date
    end: date  # not included


class Line(msgspec.Struct):
    """A part of an irrigation with one price. Its quantity is None if it could not be charged."""

    start: datetime
    end: datetime
    band: str
    unit: str | None
    quantity: Decimal | None
    price: Decimal | None
    amount: Decimal
    is_estimated: bool


class Irrigation(msgspec.Struct):
    start: datetime
    end: datetime
    site: str
    field: str
    hours: Decimal
    m3: Decimal | None
    kwh: Decimal | None
    hours_estimated: bool
    m3_estimated: bool
    kwh_estimated: bool
    amount: Decimal
    lines: list[Line] = []
    user: int | None = None
    user_name: str = ""


class PriceLine(msgspec.Struct):
    """All that was charged at one price."""

    name: str  # of the site whose own price it is, or of the tariff
    band: str
    valid_from: date
    unit: str
    quantity: Decimal
    price: Decimal
    amount: Decimal
    valid_until: date | None = None
    band_start: time | None = None
    band_end: time | None = None
    is_estimated: bool = False


class Change(msgspec.Struct):
    """Days at a site whose figures differ from what the statements so far have shown."""

    start: date
    end: date
    site: str
    old_hours: Decimal
    hours: Decimal
    old_amount: Decimal
    amount: Decimal
    difference: Decimal


class PaymentLine(msgspec.Struct):
    id: int
    date: date
    kind: str
    note: str
    amount: Decimal
    reverses: int | None


class Content(msgspec.Struct, kw_only=True):
    kind: Literal["account", "site", "energy"]
    project_name: str
    name: str  # of the member or the site
    currency: str
    follows: int | None = None  # the number of the statement before it
    repeats: list[int] = []  # the numbers of the statements whose days it shows again

    irrigations: list[Irrigation]
    hours: Decimal = ZERO
    m3: Decimal | None = None
    kwh: Decimal | None = None
    other_energy: Decimal = ZERO  # the part of `charged` that is in no irrigation
    prices: list[PriceLine]
    rounding: Decimal = ZERO  # the part of `charged` that is in no price line, as each irrigation's line is rounded
    charged: Decimal
    unpriced_hours: Decimal = ZERO
    unpriced_kwh: Decimal = ZERO

    corrections: list[Change] = []  # before the period
    corrected: Decimal = ZERO
    revisions: list[Change] = []  # within the period, and so in `charged` already
    total: Decimal = ZERO

    payments: list[PaymentLine] = []
    paid: Decimal = ZERO
    opening_balance: Decimal | None = None
    closing_balance: Decimal | None = None

    def add_up(self) -> None:
        """Each total is the sum of the figures as they are printed."""
        for each in self.irrigations:
            each.hours = rounded(each.hours, CENT)
            each.m3, each.kwh = (None if value is None else rounded(value, CENT) for value in (each.m3, each.kwh))
        self.hours = sum((each.hours for each in self.irrigations), ZERO)
        self.m3 = total_of(each.m3 for each in self.irrigations)
        self.kwh = total_of(each.kwh for each in self.irrigations)
        self.other_energy = self.charged - sum(each.amount for each in self.irrigations)
        self.rounding = self.charged - sum(each.amount for each in self.prices)
        self.corrected = sum((each.difference for each in self.corrections), ZERO)
        self.total = self.charged + self.corrected
        self.paid = sum((each.amount for each in self.payments), ZERO)
        if self.opening_balance is not None:
            self.closing_balance = self.opening_balance - self.total + self.paid


def total_of(values: Iterable[Decimal | None]) -> Decimal | None:
    """Add up those that are known, if any is."""
    known = [value for value in values if value is not None]
    return sum(known, ZERO) if known else None


class Entry(msgspec.Struct, array_like=True):
    """What was shown for some days at a site."""

    start: date
    end: date
    site_id: int
    hours: Decimal = ZERO
    amount: Decimal = ZERO


class Stated(msgspec.Struct):
    """All that a statement and those before it have accounted for."""

    end: date
    entries: list[Entry]
    payment_ids: list[int] = []


def change(old: Entry, new: Entry, site: str) -> Change:
    return Change(new.start, new.end, site, old.hours, new.hours, old.amount, new.amount, new.amount - old.amount)
