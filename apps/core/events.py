from apps.core.models import Topic
from apps.core.publishing import Event

TickFailed = Event(
    "system.tick.failed.v1", "system", Topic.ALERTS, "Some due work fails at each try; the rest of its kind goes on."
)
