from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class TickFailed(Event, name="system.tick.failed.v1", service="system", topic=Topic.ALERTS):
    meaning = gettext_noop("Some periodic work has failed or timed out. It is tried again.")
    tick: str
    subject: str
