"""Finds the nameplates of the motor and the pump that a device measured at some time."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from apps.devices.models import Equipment


class Nameplates:
    """The nameplates of some devices, read in one query."""

    def __init__(self, device_ids: Collection[str]) -> None:
        self._values: dict[str | None, dict[str, float]] = defaultdict(dict)
        for equipment in Equipment.objects.filter(device__in=device_ids).select_related("model"):
            self._values[equipment.device_id] |= equipment.values

    def value(self, device_id: str, name: str, time: datetime) -> float | None:
        return self._values[device_id].get(name)
