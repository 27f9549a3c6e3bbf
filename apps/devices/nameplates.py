"""Finds the nameplates of the motor, the pump and the well that a device measured at some time."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import msgspec

from apps.core import sql
from apps.devices.models.equipment import MOTOR, PUMP, WELL

# Equipment is tied to a device, but was there for that device's predecessors too. A predecessor is a device that was
# swapped for it, or that had the site to itself before it came. A device's very first site also gets the time before.
# OFFSET 0 keeps the planner to index probes, as it expects far too many heirs.
FITTED = """
    WITH RECURSIVE heirs(device_id, heir_id, came, left_time) AS (
        SELECT device_id, device_id, '-infinity'::timestamptz, NULL::timestamptz
        FROM devices WHERE device_id = ANY(%(devices)s)
        UNION SELECT h.device_id, n.id, n.time, least(h.left_time, n.time) FROM heirs h, LATERAL (
            SELECT new_id, time FROM swaps WHERE old_id = h.heir_id
            UNION ALL SELECT other.device_id, p.end_time FROM placements p, LATERAL (
                SELECT o.* FROM placements o JOIN devices USING (device_id)
                WHERE o.site_id = p.site_id AND o.id <> p.id AND kind <> 'weather_station'
                AND coalesce(o.end_time, 'infinity') > p.start_time ORDER BY o.start_time LIMIT 1
            ) other WHERE p.device_id = h.heir_id AND other.start_time >= p.end_time
        ) n(id, time) WHERE n.time >= h.came
    )
    SELECT h.device_id, e.type_id, (coalesce(m.specs, '{}') || e.nameplate)::text,
        greatest(
            e.since::timestamp AT TIME ZONE coalesce(nullif(p.time_zone, ''), d.time_zone),
            (SELECT p.start_time FROM ownerships WHERE device_id = p.device_id AND end_time <= p.start_time
             UNION SELECT p.start_time FROM placements WHERE device_id = p.device_id AND id < p.id)
        ),
        least(tie.end_time, p.end_time, h.left_time) AS end_time
    FROM heirs h
    CROSS JOIN LATERAL (SELECT time_zone FROM devices WHERE device_id = h.device_id OFFSET 0) d
    CROSS JOIN LATERAL (
        SELECT id, NULL::timestamptz FROM equipment WHERE device_id = h.heir_id
        UNION ALL SELECT equipment_id, time FROM detachments WHERE device_id = h.heir_id
    ) tie(id, end_time)
    CROSS JOIN LATERAL (SELECT * FROM equipment WHERE id = tie.id AND type_id = ANY(%(types)s) OFFSET 0) e
    CROSS JOIN LATERAL (SELECT * FROM placements WHERE device_id = h.device_id AND site_id = e.site_id OFFSET 0) p
    LEFT JOIN manufacturer_models m ON m.id = e.model_id
    ORDER BY e.since DESC NULLS LAST, h.came, tie.end_time, e.id
"""
_decode = msgspec.json.Decoder(dict[str, float]).decode


class Fitted(NamedTuple):
    """A piece of equipment, with a time for which one device measured it."""

    type: str
    values: dict[str, float]
    start: datetime | None
    end: datetime | None

    def covers(self, time: datetime) -> bool:
        return (not self.start or self.start <= time) and (not self.end or time < self.end)


class Nameplates:
    """The nameplates of some devices through all their time, read in one query."""

    def __init__(self, device_ids: Collection[str]) -> None:
        self._fitted: dict[str, list[Fitted]] = defaultdict(list)
        rows = sql.fetch(FITTED, {"devices": list(device_ids), "types": [MOTOR, PUMP, WELL]})
        for device_id, kind, values, start, end in rows:
            self._fitted[device_id].append(Fitted(kind, _decode(values), start, end))

    def values(self, device_id: str, time: datetime) -> dict[str, float]:
        """Of two pieces of one type, the one that came later counts."""
        by_type = {each.type: each.values for each in reversed(self._fitted[device_id]) if each.covers(time)}
        return {name: value for own in by_type.values() for name, value in own.items()}

    def value(self, device_id: str, name: str, time: datetime) -> float | None:
        return self.values(device_id, time).get(name)

    def changes(self, device_id: str) -> list[datetime]:
        """Return the times at which a value may change, in order."""
        return sorted({time for each in self._fitted[device_id] for time in (each.start, each.end) if time})
