"""Which prices and limits hold for a site on a day."""

from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal

from django.db.models import Q, QuerySet

from apps.accounts.models import User
from apps.devices import access
from apps.devices.models import Site
from apps.finance.models import Contract, ReactiveLimit, Tariff, TariffBand, TariffVersion


def tariffs_of(user: User) -> QuerySet[Tariff]:
    return Tariff.objects.all() if access.is_unlimited(user) else Tariff.objects.filter(Q(owner=None) | Q(owner=user))


@dataclass(frozen=True)
class Terms:
    contracts: list[Contract]

    @classmethod
    def of(cls, site: Site | None) -> "Terms":
        related = ("tariff__versions__bands", "tariff__versions__reactive_limits")
        return cls(list(site.contracts.prefetch_related(*related)) if site else [])

    @property
    def band_starts(self) -> list[time]:
        versions = [version for contract in self.contracts for version in contract.tariff.versions.all()]
        return sorted({time(), *(band.start for version in versions for band in version.bands.all())})

    def on(self, day: date) -> tuple[TariffVersion, Decimal] | None:
        """The version that holds, and the contract power. The newest that has begun wins."""
        contracts = [contract for contract in self.contracts if contract.start <= day]
        begun = (
            [version for version in contracts[-1].tariff.versions.all() if version.valid_from <= day]
            if contracts
            else []
        )
        if not begun or (begun[-1].valid_until and begun[-1].valid_until <= day):
            return None
        return begun[-1], contracts[-1].power_kva

    def band(self, day: date, moment: time) -> TariffBand | None:
        bands = list(found[0].bands.all()) if (found := self.on(day)) else []
        # Before the day's first band begins, the last one of the day before goes on.
        return ([band for band in bands if band.start <= moment] or bands)[-1] if bands else None

    def limit(self, day: date) -> ReactiveLimit | None:
        if not (found := self.on(day)):
            return None
        return next((each for each in reversed(found[0].reactive_limits.all()) if each.from_kva <= found[1]), None)
