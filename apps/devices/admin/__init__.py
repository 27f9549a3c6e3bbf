from apps.devices.admin import inventory, people, sites

__all__ = ["inventory", "people", "sites"]
