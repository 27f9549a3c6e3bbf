from apps.devices.admin import inventory

__all__ = ["inventory"]
