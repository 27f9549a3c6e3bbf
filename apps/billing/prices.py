"""Says which price holds at a site and a time."""

from collections.abc import Collection, Iterator
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apps.billing.models import Price, PriceBand
from apps.finance.arithmetic import by_wall_clock


class Piece(NamedTuple):
    """Time within one local day that has one band of one price, or no price."""

    project_id: int
    start: datetime
    end: datetime
    band: PriceBand | None


class PriceList:
    def __init__(self, project_ids: Collection[int]) -> None:
        self._prices: dict[tuple[int, int | None], list[Price]] = {}
        for price in Price.objects.filter(project__in=project_ids).prefetch_related("bands"):
            self._prices.setdefault((price.project_id, price.site_id), []).append(price)

    def pieces(self, project_id: int, site_id: int, zone: ZoneInfo, start: datetime, end: datetime) -> Iterator[Piece]:
        def starts_on(day: date) -> list[time]:
            return [band.start for band in self._bands(project_id, site_id, day)]

        # An irrigation that only one packet showed has no length, and is listed all the same.
        cuts = list(by_wall_clock(start, end, zone, starts_on)) or [(start.astimezone(zone), end)]
        for local, until in cuts:
            bands = self._bands(project_id, site_id, local.date())
            begun = [band for band in bands if band.start <= local.time()] or bands  # The last one runs past midnight.
            yield Piece(project_id, start, until, begun[-1] if begun else None)
            start = until

    def _bands(self, project_id: int, site_id: int, day: date) -> list[PriceBand]:
        """A site's own price comes before its project's."""
        for key in ((project_id, site_id), (project_id, None)):
            for price in self._prices.get(key, ()):
                if price.valid_from <= day < (price.valid_until or date.max):
                    return list(price.bands.all())
        return []


def end_of(band: PriceBand) -> time:
    starts = [each.start for each in band.water_price.bands.all()]
    return next((start for start in starts if start > band.start), starts[0])
