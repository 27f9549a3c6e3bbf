from apps.core.envelope import Envelope
from apps.telemetry import days


def on_time_zone_changed(envelope: Envelope) -> None:
    days.recut(str(envelope.context.device_id))
