"""Decides what to book of the energy that a packet reports as used since the previous one."""

from collections.abc import Mapping
from enum import Enum

import msgspec

from apps.telemetry import catalogue

SHORTEST_HOURS = 1 / 6  # An amount is checked as if it had taken at least this long.
FIRST_HOURS = 31 * 24  # An amount with no reading before it is checked as if it had taken this long.
PHASES = {energy: [energy + phase for phase in catalogue.PHASES] for energy in catalogue.ENERGIES}


class RejectReason(Enum):
    NEGATIVE = "negative"
    EXCESSIVE = "excessive"


class CheckedAmount(msgspec.Struct, gc=False):
    amount: float | None
    is_partial: bool = False
    rejected: dict[str, RejectReason] = {}  # by variable


def check_energy(
    energy: str, values: Mapping[str, float], limit: float, *, prefer_phases: bool
) -> CheckedAmount | None:
    """Return None if the packet has none of this energy. `limit` is the largest amount that is possible."""
    total_name = f"{energy}_TOT" if f"{energy}_TOT" in values else energy
    total = values.get(total_name)
    phases = {name: values[name] for name in PHASES[energy] if name in values}
    if total is None and not phases:
        return None
    is_complete = len(phases) == len(catalogue.PHASES)
    # The meter subtracts a reversed phase from its total.
    is_total_wrong = min(phases.values(), default=0) < 0 or (prefer_phases and is_complete)
    if total is not None and 0 <= total <= limit and not is_total_wrong:
        return CheckedAmount(total)

    rejected = {name: reason for name, value in phases.items() if (reason := _reject_reason(value, limit))}
    if total is not None and not rejected and (reason := _reject_reason(total, limit)):
        if not is_complete:
            return check_amount(total_name, total, limit)
        if not prefer_phases:
            rejected[total_name] = reason
    good = [value for name, value in phases.items() if name not in rejected]
    if sum(good) > limit:
        return CheckedAmount(None, is_partial=True, rejected=rejected | {f"{energy}_TOT": RejectReason.EXCESSIVE})
    if total is not None and not is_complete and sum(good) < total <= limit:
        return CheckedAmount(total, is_partial=True, rejected=rejected)  # It includes the phases that were not sent.
    return CheckedAmount(sum(good) if good else None, is_partial=len(good) < len(catalogue.PHASES), rejected=rejected)


def check_amount(variable: str, amount: float, limit: float) -> CheckedAmount:
    if reason := _reject_reason(amount, limit):
        return CheckedAmount(None, is_partial=True, rejected={variable: reason})
    return CheckedAmount(amount)


def take_as_sent(energy: str, values: Mapping[str, float]) -> CheckedAmount | None:
    """Recipes of version 1 reject no amount."""
    if (total := values.get(f"{energy}_TOT", values.get(energy))) is not None:
        return CheckedAmount(total)
    phases = [values[name] for name in PHASES[energy] if name in values]
    return CheckedAmount(sum(phases), is_partial=len(phases) < len(catalogue.PHASES)) if phases else None


def _reject_reason(amount: float, limit: float) -> RejectReason | None:
    if abs(amount) > limit:
        return RejectReason.EXCESSIVE
    return RejectReason.NEGATIVE if amount < 0 else None
