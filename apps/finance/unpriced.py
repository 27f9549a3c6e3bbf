"""Explains why energy has no price, and where to correct that."""

from decimal import Decimal

from django.utils.translation import gettext_lazy as _

from apps.finance.terms import Missing
from apps.telemetry.notices import Notice

CAUSES = {
    Missing.OWNER: _(
        "The device had no owner then. If it had, staff can correct the owner's date in the admin, under Ownerships."
    ),
    Missing.SITE: _(
        "The device was not installed at a site then. Staff can correct the date in the admin, under Placements."
    ),
    Missing.CONTRACT: _("The site had no contract then. Add one under Contracts, or give its first an earlier start."),
    Missing.VERSION: _("No version of the tariff was valid then. Add one under Tariffs, or correct the dates of one."),
    Missing.BANDS: _("The tariff's version has no bands. Add them under Tariffs."),
}


def notice(reason: Missing, kwh: Decimal) -> Notice:
    finding = _("{} kWh have no price.").format(kwh)
    return Notice(code=reason.value, message=f"{finding} {CAUSES[reason]}")
