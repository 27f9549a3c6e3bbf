from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class ConnectivityChanged(Event, name="device.connectivity.changed.v1", service="heartbeat", topic=Topic.EVENT):
    """A connection became online, degraded or offline."""

    old: str
    new: str
    source: str
    notify: bool


class Unable(Event, name="heartbeat.unable.v1", service="heartbeat", topic=Topic.ALERTS):
    meaning = gettext_noop("Qapu may not ping; nothing is marked offline.")


class Blackout(Event, name="heartbeat.blackout.v1", service="heartbeat", topic=Topic.ALERTS):
    meaning = gettext_noop("Every ping failed; nothing is marked offline.")
