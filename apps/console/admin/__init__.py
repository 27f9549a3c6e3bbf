from apps.console.admin import calibration, devices, ledgers, packets

__all__ = ["calibration", "devices", "ledgers", "packets"]
