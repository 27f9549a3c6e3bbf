"""Reads the amounts that a report adds up from the stored readings, which is exact for any time but slow."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from apps.irrigation.usage import ENERGY, WATER
from apps.telemetry import amounts
from apps.telemetry.shares import Stretch
from apps.telemetry.store import Span

LAGGING, LEADING = "RE_G_DELTA", "RE_L_DELTA"


class Amounts(NamedTuple):
    """The stretches that overlap a span. They are not cut to it."""

    energy: list[Stretch]
    lagging: list[Stretch]
    leading: list[Stretch]
    water: list[Stretch]


def read(spans: Sequence[Span]) -> list[Amounts]:
    """An amount that a device has never had costs no query."""
    extents = amounts.load_extents({device_id for device_id, _, _ in spans})
    found = [Amounts([], [], [], []) for _ in spans]
    for position, variable in enumerate((ENERGY, LAGGING, LEADING, WATER)):
        indexes = [index for index, (device_id, _, _) in enumerate(spans) if variable in extents[device_id]]
        wanted = [spans[index] for index in indexes]
        for index, stretches in zip(indexes, amounts.stretches_within(variable, wanted), strict=True):
            found[index][position].extend(stretches)
    return found


def total(stretches: Iterable[Stretch], start: datetime, end: datetime) -> float:
    return math.fsum(each.share(start, end) for each in stretches)


def estimated(stretches: Iterable[Stretch], start: datetime, end: datetime) -> float:
    return total((each for each in stretches if each.is_estimated), start, end)
