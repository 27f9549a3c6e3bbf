from apps.console.admin import (
    accounts,
    assignments,
    calibration,
    devices,
    installations,
    ledgers,
    packets,
    projects,
    roles,
)

__all__ = [
    "accounts",
    "assignments",
    "calibration",
    "devices",
    "installations",
    "ledgers",
    "packets",
    "projects",
    "roles",
]
