from apps.core.models import Topic
from apps.core.publishing import Event

Requested = Event("action.execute.requested.v1", "action", Topic.EVENT, "A step of a trigger or reset is to be done.")
Acknowledged = Event("action.alarm.acknowledged.v1", "action", Topic.AUDIT, "A person acknowledged an alarm.")
