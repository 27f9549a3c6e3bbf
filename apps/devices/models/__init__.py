from apps.devices.models.access import AddressUse, Authority, DeviceContact, DeviceToken, Invitation
from apps.devices.models.device import Device, EnergyMode, device_reference
from apps.devices.models.dictionaries import (
    Country,
    District,
    EquipmentType,
    Manufacturer,
    ManufacturerModel,
    MobileOperator,
    Province,
)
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
from apps.devices.models.sites import Equipment, Placement, Site

__all__ = [
    "AddressUse",
    "Assignment",
    "Authority",
    "Country",
    "Device",
    "DeviceContact",
    "DeviceToken",
    "District",
    "EnergyMode",
    "Equipment",
    "EquipmentType",
    "Firmware",
    "FirmwareAssignment",
    "InventoryReport",
    "Invitation",
    "Manufacturer",
    "ManufacturerModel",
    "MobileOperator",
    "Modem",
    "ModemAssignment",
    "Placement",
    "Province",
    "Sim",
    "SimAssignment",
    "Site",
    "device_reference",
]
