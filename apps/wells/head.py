"""Works out a pump's total head: the height to which it lifts water, plus the pressure that it gives it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

METRES_PER_BAR = 10.197
KWH_PER_M3_AND_METRE = 0.002725  # what lifting water takes without any loss
OUTLET_PRESSURES = ("WPOUT", "WP_Avg", "WP", "WP_I")
VARIABLES = frozenset({*OUTLET_PRESSURES, "WPIN", "WL"})


class Source(StrEnum):
    """Where a head comes from, the most exact first."""

    MEASURED = "measured"
    PARTLY_MEASURED = "partly_measured"
    ENTERED = "entered"
    NAMEPLATE = "nameplate"


class Head(NamedTuple):
    metres: float
    source: Source


def measured(values: Mapping[str, float], plate: Mapping[str, float]) -> Head | None:
    """`values` are a packet's while the pump ran, and `plate` is what was entered for the well and the pump.

    Sensors report WL as the water above them or as its depth below the ground, so only the well's entry can say which.
    """
    outlet = next((values[name] * METRES_PER_BAR for name in OUTLET_PRESSURES if name in values), None)
    if outlet is None:
        return None
    if "WL" in values and "sensor_depth_m" in plate:
        return Head(plate["sensor_depth_m"] - values["WL"] + outlet, Source.MEASURED)
    if "WL" in values and "gauge_height_m" in plate:  # Some sensors give a depth as a negative height.
        return Head(plate["gauge_height_m"] + abs(values["WL"]) + outlet, Source.MEASURED)
    if "lift_m" in plate:
        return Head(plate["lift_m"] + outlet, Source.PARTLY_MEASURED)
    is_in_well = not plate.keys().isdisjoint({"sensor_depth_m", "gauge_height_m", "total_head_m"})
    if "WPIN" in values and not is_in_well:  # At a well, an inlet gauge is a filter's and not the pump's.
        return Head(outlet - values["WPIN"] * METRES_PER_BAR, Source.MEASURED)
    return None


def entered(plate: Mapping[str, float]) -> Head | None:
    if "total_head_m" in plate:
        return Head(plate["total_head_m"], Source.ENTERED)
    return Head(plate["rated_head_m"], Source.NAMEPLATE) if "rated_head_m" in plate else None
