"""The dictionaries of variables, message types and register bits, as they are stored in the database."""

import time
from functools import lru_cache

from django.db.models import F, Q

from apps.devices.models import Device
from apps.telemetry import catalogue
from apps.telemetry.decoding import Dictionary
from apps.telemetry.models import MessageType, RegisterBit, Variable
from apps.telemetry.models.dictionaries import split_alias

CACHE_SECONDS = 5


def load() -> Dictionary:
    rows = list(Variable.objects.values_list("name", "aliases"))
    aliased = {}
    converted = {}
    for name, aliases in rows:
        for alias, factor in map(split_alias, aliases):
            for member in catalogue.FAMILIES.get(name, [name]):
                spelling = (alias + member.removeprefix(name)).upper()  # WATT is P, so WATT_R is P_R.
                if factor == 1:
                    aliased[spelling] = member
                else:
                    converted[spelling] = member, factor
    types = {name.upper(): name for name in MessageType.objects.values_list("name", flat=True)}
    names = {name.upper(): name for name, _ in rows}
    return Dictionary(aliased | names, types, {each: converted[each] for each in converted.keys() - names.keys()})


def cached() -> Dictionary:
    """Return a dictionary that is at most a few seconds old, which spares each packet two queries."""
    return _load_once(time.monotonic() // CACHE_SECONDS)


@lru_cache(maxsize=1)
def _load_once(_period: float) -> Dictionary:
    return load()


def set_bits(device: Device, register: int) -> list[str]:
    """Return the names of a register's set bits, on this device's model."""
    rows = RegisterBit.objects.filter(Q(model=None) | Q(model=device.model_id))
    names = dict(rows.order_by(F("model").asc(nulls_first=True)).values_list("bit", "name"))
    return [names.get(bit, f"bit {bit}") for bit in range(32) if register >> bit & 1]
