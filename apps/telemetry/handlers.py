from apps.core.publishing import subscribe
from apps.devices.events import TimeZoneChanged
from apps.telemetry import recutting


@subscribe(TimeZoneChanged, queue="window")
def on_time_zone_changed(event: TimeZoneChanged) -> None:
    recutting.for_new_zone(event.device_id)
