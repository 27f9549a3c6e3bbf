"""The dictionaries of variables, message types and register bits, as they stand in the database."""

import time
from functools import lru_cache

from django.db.models import F, Q

from apps.devices.models import Device
from apps.telemetry import catalogue
from apps.telemetry.decoding import Dictionary
from apps.telemetry.models import MessageType, RegisterBit, Variable

CACHE_SECONDS = 5


def load() -> Dictionary:
    rows = list(Variable.objects.values_list("name", "aliases"))
    aliased = {
        (alias + member.removeprefix(name)).upper(): member  # WATT is P, so WATT_R is P_R
        for name, aliases in rows
        for alias in aliases
        for member in catalogue.FAMILIES.get(name, [name])
    }
    types = {name.upper(): name for name in MessageType.objects.values_list("name", flat=True)}
    return Dictionary(aliased | {name.upper(): name for name, _ in rows}, types)


def cached() -> Dictionary:
    """For the packets' path: at most a few seconds old."""
    return _load_once(time.monotonic() // CACHE_SECONDS)


@lru_cache(maxsize=1)
def _load_once(_period: float) -> Dictionary:
    return load()


def set_bits(device: Device, register: int) -> list[str]:
    """The names of a register's set bits, on this device's model."""
    rows = RegisterBit.objects.filter(Q(model=None) | Q(model=device.model_id))
    names = dict(rows.order_by(F("model").asc(nulls_first=True)).values_list("bit", "name"))
    return [names.get(bit, f"bit {bit}") for bit in range(32) if register >> bit & 1]
