"""The efficiency of some pumping: energy and cost for a m³, and the share of the energy that reached the water."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from django.utils.translation import gettext as _

from apps.finance.arithmetic import rounded
from apps.finance.supplies import Supply
from apps.telemetry.notices import Notice
from apps.wells import head, pumping
from apps.wells.head import Source
from apps.wells.pumping import Pumped

PRICE_PLACES = Decimal("0.0001")
UNLIKELY_PERCENT = 85  # A very good pump (90%) on a very good motor (95%) reaches about this.


@dataclass
class Figures:
    hours: float  # in which both energy and water were measured
    unmeasured_hours: float
    kwh: float
    m3: float
    kwh_per_m3: float | None = None
    cost_per_m3: Decimal | None = None
    currency: str | None = None
    head_m: float | None = None
    head_source: Source | None = None
    efficiency_pct: float | None = None
    notices: list[Notice] = field(default_factory=list)


def of(pumped: Sequence[Pumped], running_hours: float, supplies: Sequence[Supply]) -> Figures:
    """`supplies` are those whose prices the reader may see."""
    hours = sum(each.hours for each in pumped)
    kwh, m3 = sum(each.kwh for each in pumped), sum(each.m3 for each in pumped)
    figures = Figures(round(hours, 3), round(max(running_hours - hours, 0), 3), round(kwh, 3), round(m3, 3))
    if not (figures.kwh and figures.m3):
        message = _("This needs energy and water that were both measured while the pump ran. Estimates are not used.")
        figures.notices.append(Notice(code="NOT_MEASURED", message=message))
        return figures
    figures.kwh_per_m3 = round(kwh / m3, 4)
    if cost := pumping.cost_of(pumped, supplies):
        figures.cost_per_m3, figures.currency = rounded(cost["amount"] / Decimal(m3), PRICE_PLACES), cost["currency"]
    _add_efficiency(figures, pumped)
    return figures


def _add_efficiency(figures: Figures, pumped: Sequence[Pumped]) -> None:
    lifted = [(each, each.head) for each in pumped if each.head]
    kwh, m3 = sum(each.kwh for each, _head in lifted), sum(each.m3 for each, _head in lifted)
    if not (kwh and m3):
        message = _("The head is not known. Enter the well's head or lift as equipment of the type `well`.")
        figures.notices.append(Notice(code="NO_HEAD", message=message))
        return
    metres = sum(each.m3 * own.metres for each, own in lifted) / m3
    percent = 100 * head.KWH_PER_M3_AND_METRE * m3 * metres / kwh
    figures.head_m = round(metres, 1)
    figures.head_source = max({own.source for _each, own in lifted}, key=list(Source).index)
    advice = _("Check the head and the meaning of WL, the water meter's unit, and the device's CT ratio.")
    if not 0 < percent <= 100:
        message = _("These readings give an efficiency of {percent}%, which is impossible.")
        figures.notices.append(Notice(code="IMPOSSIBLE", message=f"{message.format(percent=round(percent))} {advice}"))
        return
    figures.efficiency_pct = round(percent, 1)
    if percent > UNLIKELY_PERCENT:
        message = _("Hardly any pump and motor are this efficient.")
        figures.notices.append(Notice(code="UNLIKELY", message=f"{message} {advice}"))
    if figures.head_source == Source.NAMEPLATE:
        message = _("The head is from the pump's nameplate, and the pump may really work at another.")
        figures.notices.append(Notice(code="NAMEPLATE_HEAD", message=message))
