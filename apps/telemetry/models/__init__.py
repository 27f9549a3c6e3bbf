from apps.telemetry.models.amounts import AmountExtents, CatchUp, ImportedInterval
from apps.telemetry.models.dictionaries import MessageType, RegisterBit, Variable
from apps.telemetry.models.packets import RawPacket, SensorFault, Stream
from apps.telemetry.models.values import DERIVED_TABLES, MEASURED_TABLES, LatestValues, Measurement, Synthesis
from apps.telemetry.models.windows import WINDOW_MODELS, DayWindow, Horizon, MonthWindow, Recut, WeekWindow, Window

__all__ = [
    "DERIVED_TABLES",
    "MEASURED_TABLES",
    "WINDOW_MODELS",
    "AmountExtents",
    "CatchUp",
    "DayWindow",
    "Horizon",
    "ImportedInterval",
    "LatestValues",
    "Measurement",
    "MessageType",
    "MonthWindow",
    "RawPacket",
    "Recut",
    "RegisterBit",
    "SensorFault",
    "Stream",
    "Synthesis",
    "Variable",
    "WeekWindow",
    "Window",
]
