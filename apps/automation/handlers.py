from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone

from apps.automation.models import Automation
from apps.commands.models import STOP
from apps.core.publishing import subscribe
from apps.devices import stations
from apps.devices.events import TimeZoneChanged


@subscribe(TimeZoneChanged, queue="automation")
@transaction.atomic
def on_time_zone_changed(event: TimeZoneChanged) -> None:
    """Schedules keep their local times, so their next runs move."""
    station_ids = stations.lock([event.device_id]).values()
    now = timezone.now()
    for automation in Automation.objects.filter(station__in=station_ids, next_time__isnull=False):
        same_hour = timezone.localtime(automation.next_time, ZoneInfo(event.old)).replace(tzinfo=automation.device.zone)
        if automation.command_id != STOP or same_hour > now:  # A stop whose hour has now passed must not be skipped.
            automation.next_time = automation.schedule.after(now)
            automation.save()
