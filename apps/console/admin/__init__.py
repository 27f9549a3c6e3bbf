from apps.console.admin import accounts, assignments, calibration, devices, installations, ledgers, packets, roles

__all__ = ["accounts", "assignments", "calibration", "devices", "installations", "ledgers", "packets", "roles"]
