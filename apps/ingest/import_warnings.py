"""Warns of the imported readings that the device's owner will not see, or will see without a price."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from apps.devices.models import Device
from apps.finance import costs, supplies, unpriced
from apps.telemetry import notices


def list_warnings(device: Device, readings: Mapping[datetime, Collection[str]]) -> list[str]:
    """Each warning names its cause, and where to fix it."""
    warnings = []
    until = notices.former_owners_end(device)
    of_former_owner = sum(time < until for time in readings) if until else 0
    if until and of_former_owner:
        cause = notices.former_owner(device, until)["message"]
        warnings.append(f"Hidden from the owner: {of_former_owner} readings. {cause}")
    if device.owned_since and (early := sum(time < device.owned_since for time in readings) - of_former_owner):
        cause = notices.before_ownership(device, device.owned_since)["message"]
        warnings.append(f"Hidden from the owner: {early} readings. {cause}")
    if times := [time for time, names in readings.items() if any(name.startswith("AE") for name in names)]:
        start, end = min(min(times), max(times) - timedelta.resolution), max(times)
        for reason in costs.missing_prices(supplies.of_device(device, None), start, end):
            warnings.append(f"Energy of this time will lack a price. {unpriced.CAUSES[reason]}")
    return warnings
