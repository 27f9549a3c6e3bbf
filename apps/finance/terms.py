"""Finds the prices and limits that apply to a site on a day."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from apps.devices.models import Site
from apps.finance.models import Contract, ReactiveLimit, TariffBand, TariffVersion


class Missing(StrEnum):
    """Why some time has no price."""

    OWNER = "NO_OWNER"
    SITE = "NO_SITE"
    CONTRACT = "NO_CONTRACT"
    VERSION = "NO_VERSION"
    BANDS = "NO_BANDS"


@dataclass(frozen=True)
class Agreement:
    """A contract, and the version of its tariff that applies on some day."""

    contract: Contract
    version: TariffVersion

    @property
    def is_exempt(self) -> bool:
        """Whether no reactive limits apply. A contract of so many kVA is one of at most so many kW."""
        power = self.contract.power_kva if self.contract.connection_kw is None else self.contract.connection_kw
        return self.version.reactive_exempt_kw is not None and power <= self.version.reactive_exempt_kw

    @property
    def limit(self) -> ReactiveLimit | None:
        if self.is_exempt:
            return None
        power = self.contract.power_kva if self.contract.installed_kva is None else self.contract.installed_kva
        return next((each for each in reversed(self.version.reactive_limits.all()) if each.from_kva <= power), None)


@dataclass(frozen=True)
class Terms:
    contracts: list[Contract]

    @classmethod
    def of(cls, site: Site | None) -> "Terms":
        return cls.of_sites([site.pk])[site.pk] if site else cls([])

    @classmethod
    def of_sites(cls, site_ids: Collection[int]) -> dict[int, "Terms"]:
        related = [f"tariff__versions__{name}" for name in ("bands", "taxes", "reactive_limits")]
        found = {site_id: cls([]) for site_id in site_ids}
        for contract in Contract.objects.filter(site__in=site_ids).prefetch_related(*related):
            found[contract.site_id].contracts.append(contract)
        return found

    def on(self, day: date) -> Agreement | Missing:
        """The newest contract that has begun wins, and so does the newest version."""
        contracts = [contract for contract in self.contracts if contract.start <= day]
        if not contracts:
            return Missing.CONTRACT
        begun = [version for version in contracts[-1].tariff.versions.all() if version.valid_from <= day]
        if not begun or (begun[-1].valid_until and begun[-1].valid_until <= day):
            return Missing.VERSION
        return Agreement(contracts[-1], begun[-1])

    def bands(self, day: date) -> list[TariffBand] | Missing:
        """Return the bands of the day's weekday, in the order of their starts."""
        if isinstance(agreement := self.on(day), Missing):
            return agreement
        return [band for band in agreement.version.bands.all() if day.isoweekday() in band.weekdays] or Missing.BANDS
