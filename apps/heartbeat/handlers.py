"""Connectivity as an MQTT broker reports it."""

from django.db import transaction

from apps.core.envelope import Envelope
from apps.core.publishing import publish_all
from apps.devices.models import Device
from apps.heartbeat.connectivity import State, changed
from apps.heartbeat.models import Connectivity


@transaction.atomic
def on_sessions(envelopes: list[Envelope]) -> None:
    """A device's MQTT session has begun or ended."""
    for envelope in envelopes:
        now, new = envelope.meta.produced_at, (State.ONLINE if envelope.data["is_connected"] else State.OFFLINE).value
        if device := Device.objects.filter(pk=envelope.context.device_id).first():
            row, _ = Connectivity.objects.get_or_create(device=device, defaults={"state": State.UNKNOWN, "since": now})
            if row.state != new:
                publish_all([changed(device, None, row.state, new)])
                row.state, row.since = new, now
                row.save()
