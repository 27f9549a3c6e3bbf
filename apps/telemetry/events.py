from apps.core.models import Topic
from apps.core.publishing import Event

WINDOW_READY = Event(
    "window.ready.v1",
    "window",
    None,
    "A packet has been counted in its day or, where `data.period` is set, a period was finalised.",
)
SENSOR_FAULT = Event("device.sensor.fault.v1", "stream", Topic.EVENT, "A sensor sent a fault code for a reading.")
