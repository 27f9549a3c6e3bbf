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
    variables,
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
    "variables",
]
