from apps.core.models import Topic
from apps.core.publishing import Event

Changed = Event(
    "device.connectivity.changed.v1", "heartbeat", Topic.EVENT, "A connection became online, degraded or offline."
)
Unable = Event("heartbeat.unable.v1", "heartbeat", Topic.ALERTS, "Qapu may not ping; nothing is marked offline.")
Blackout = Event("heartbeat.blackout.v1", "heartbeat", Topic.ALERTS, "Every ping failed; nothing is marked offline.")
