from apps.devices.models.access import AddressUse, Authority, DeviceContact, DeviceToken
from apps.devices.models.device import Device, EnergyMode, ManufacturerModel, device_reference
from apps.devices.models.parts import (
    Assignment,
    Firmware,
    FirmwareAssignment,
    InventoryReport,
    Modem,
    ModemAssignment,
    Sim,
    SimAssignment,
)

__all__ = [
    "AddressUse",
    "Assignment",
    "Authority",
    "Device",
    "DeviceContact",
    "DeviceToken",
    "EnergyMode",
    "Firmware",
    "FirmwareAssignment",
    "InventoryReport",
    "ManufacturerModel",
    "Modem",
    "ModemAssignment",
    "Sim",
    "SimAssignment",
    "device_reference",
]
