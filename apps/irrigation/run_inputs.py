"""Says when a device's run input was broken. Irrigations and the water from a flow both follow this."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from apps.core import sql
from apps.telemetry.history import END

FAILURES = "SELECT device_id, start_time, end_time FROM run_input_failures WHERE device_id = ANY(%s)"


class RunInputs:
    """The failures of some devices' run inputs through all their time, read in one query."""

    def __init__(self, device_ids: Collection[str]) -> None:
        self._failures: dict[str, list[tuple[datetime, datetime]]] = defaultdict(list)
        for device_id, start, end in sql.fetch(FAILURES, [list(device_ids)]):
            self._failures[device_id].append((start, end or END))

    def had_failed(self, device_id: str, time: datetime) -> bool:
        return device_id in self._failures and any(start <= time < end for start, end in self._failures[device_id])
