from apps.core.models import Topic
from apps.core.publishing import Event

WindowReady = Event(
    "window.ready.v1",
    "window",
    None,
    "A packet has been counted in its day or, where `data.period` is set, a period was finalised. Has `data.values`.",
)
ValuesCorrected = Event(
    "values.corrected.v1", "synthesis", None, "A packet's stored values were rewritten, from `data.replaced`."
)
SensorFault = Event(
    "device.sensor.fault.v1", "stream", Topic.EVENT, "A sensor sent a fault code or an impossible value."
)
FirmwareReported = Event(
    "device.firmware.reported.v1", "stream", None, "A device has restarted, or tells of a download or a burn."
)
EnergyUnbilled = Event(
    "device.energy.unbilled.v1",
    "stream",
    Topic.ALERTS,
    "Energy comes as WH, VARH_IND or VARH_CAP in an unknown unit, and is not billed. Under Variables, give AE, RE_G and"
    " RE_L an alias with its factor, such as WH*0.001.",
)
