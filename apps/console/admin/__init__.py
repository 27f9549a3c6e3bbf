from apps.console.admin import accounts, calibration, devices, installations, ledgers, packets, roles

__all__ = ["accounts", "calibration", "devices", "installations", "ledgers", "packets", "roles"]
