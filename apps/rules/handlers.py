from zoneinfo import ZoneInfo

from apps.core.publishing import subscribe_in_transaction
from apps.devices.events import TimeZoneChanged
from apps.rules import clocks


@subscribe_in_transaction(TimeZoneChanged)
def on_time_zones_changed(events: list[TimeZoneChanged]) -> None:
    for event in events:
        old, new = ZoneInfo(event.old), ZoneInfo(event.new)
        clocks.change_zone(event.device_id, old, new, event.produced_at)
