# ruff: noqa: F401
from apps.devices.models.access import AddressUse, Authority, DeviceContact, DeviceToken, Invitation, Ownership
from apps.devices.models.device import Device, EnergyMode, Input, RainMode, device_reference
from apps.devices.models.dictionaries import (
    Country,
    DeviceKind,
    District,
    EquipmentType,
    Manufacturer,
    ManufacturerModel,
    MobileOperator,
    Province,
)
from apps.devices.models.equipment import Equipment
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
from apps.devices.models.sites import Placement, Site
from apps.devices.models.stations import PumpAssignment, Station, Swap
