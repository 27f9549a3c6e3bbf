"""What a device's energy has cost in a month."""

from datetime import date, timedelta
from typing import Any

from django.utils import timezone

from apps.devices.models import Device
from apps.finance import costs
from apps.telemetry.periods import MONTH, Period


def context(device: Device, day: date | None) -> dict[str, Any]:
    month = Period.around(MONTH, day or timezone.now().astimezone(device.zone).date())
    supplies = costs.of_device(device, since=None)
    return {
        "device": device,
        "month": month.start,
        "before": month.start - timedelta(1),
        "after": month.end,
        "energy": costs.energy(supplies, *month.bounds(device.zone)),
        "reactive": costs.reactive(supplies, month.start),
    }
