from datetime import date, datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class PacketCounted(Event, name="window.ready.v1", service="window"):
    """A packet has been counted in its day."""

    period: None = None
    values: dict[str, float]
    clock_flagged: bool
    imported: bool


class PeriodFinalised(Event, name="window.ready.v1", service="window"):
    """A day, week or month was finalised or revised."""

    period: str
    values: dict[str, dict[str, float | None]]  # each variable's statistics
    start: date
    start_time: datetime
    end_time: datetime
    revision: int
    recut: bool = False  # it was computed again after an upgrade, and has no new packet


class ValuesCorrected(Event, name="values.corrected.v1", service="synthesis"):
    """A packet's stored values were rewritten, from `data.replaced`."""

    values: dict[str, float]
    replaced: dict[str, float]
    recut: bool = False  # an upgrade has only added values


class ReadingsChanged(Event, name="window.readings_changed.v1", service="window"):
    """Readings were added or rewritten. Each of `data.ranges` is a device with its first and last such time."""

    ranges: list[tuple[str, datetime, datetime]]


class SensorFault(Event, name="device.sensor.fault.v1", service="stream", topic=Topic.EVENT):
    """A sensor sent a fault code or an impossible value."""

    variable: str
    code: float


class EnergyUnbilled(Event, name="device.energy.unbilled.v1", service="stream", topic=Topic.ALERTS):
    meaning = gettext_noop(
        "Energy comes as WH, VARH_IND or VARH_CAP in an unknown unit, and is not billed. Under Variables, give AE, "
        "RE_G and RE_L an alias with its factor, such as WH*0.001."
    )
    alias_of: dict[str, str]
