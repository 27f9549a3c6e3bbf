"""Compares a month's reactive energy with its limits, and estimates the charge."""

from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from apps.finance import costs
from apps.finance.arithmetic import CENT, WATT_HOUR, WIDE, rounded
from apps.finance.supplies import Supply, by_owner, clip
from apps.finance.terms import Agreement
from apps.telemetry import periods


def of_month(supplies: Sequence[Supply], month: date) -> dict[str, Any]:
    """Each owner gets a bill of their own, so the charges are the sum of theirs."""
    period = periods.Period(periods.MONTH, month)
    within = [each for supply in supplies for each in clip([supply], *period.bounds(supply.zone))]
    sums = dict.fromkeys(("AE", "RE_G", "RE_L"), Decimal(0))
    owners: list[dict[str, Any]] = []
    for owner_id, own in by_owner(within).items():
        used = {name: sum((costs.amount(each.span, f"{name}_DELTA") for each in own), Decimal(0)) for name in sums}
        sums = {name: sums[name] + used[name] for name in sums}
        if any(used.values()):
            owners.append({"owner": owner_id} | _check_limits(used, _last_agreement(own)))
    charges = costs.totals((each["currency"], each["amount"]) for owner in owners for each in owner["charges"])
    return {"month": month} | _check_limits(sums, _last_agreement(within)) | {"charges": charges, "owners": owners}


def _last_agreement(supplies: Sequence[Supply]) -> Agreement | None:
    """Return the agreement of the last day that had one."""
    for supply in reversed(supplies):
        first, last = (
            periods.local_day(time, supply.zone) for time in (supply.span.start, supply.span.end - timedelta.resolution)
        )
        for day in reversed(periods.days_between(first, last + timedelta(1))):
            if supply.terms and isinstance(agreement := supply.terms.on(day), Agreement):
                return agreement
    return None


def _check_limits(used: dict[str, Decimal], agreement: Agreement | None) -> dict[str, Any]:
    kwh = rounded(used["AE"], WATT_HOUR)
    limit = agreement.limit if agreement else None
    sides = {
        "lagging": (rounded(used["RE_G"], WATT_HOUR), limit.lagging_pct if limit else None),
        "leading": (rounded(used["RE_L"], WATT_HOUR), limit.leading_pct if limit else None),
    }
    result = {"kwh": float(kwh), "exempt": agreement is not None and agreement.is_exempt, "charges": []}
    charged = Decimal(0)
    for name, (kvarh, limit_pct) in sides.items():
        exceeded = None
        if agreement and limit_pct is not None and (kwh > 0 or kvarh > 0):
            excess = kvarh - max(kwh, Decimal(0)) * limit_pct / 100
            exceeded = excess > 0
            if exceeded:  # Past both limits, only the greater side is charged.
                charged = max(charged, kvarh if agreement.version.reactive_charges_all else excess)
        percent = round(float(100 * kvarh / kwh), 6) if kwh > 0 else None
        result[name] = {"kvarh": float(kvarh), "percent": percent, "limit_pct": limit_pct, "exceeded": exceeded}
    if agreement and (price := agreement.version.reactive_price) is not None:
        charge = rounded(WIDE.multiply(charged, price), CENT)
        result["charges"] = [{"currency": agreement.contract.tariff.currency, "amount": charge}]
    return result
