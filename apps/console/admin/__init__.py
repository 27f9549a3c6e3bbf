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
    sites,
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
    "sites",
]
