from datetime import datetime
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone

from apps.automation import planning
from apps.automation.models import Automation
from apps.commands import limits
from apps.commands.models import START, STOP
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


@limits.for_members
def next_turn_of_others(device_id: str, user_id: int, now: datetime) -> datetime | None:
    starts = Automation.objects.filter(station__device=device_id, command=START, next_time__isnull=False)
    others = starts.exclude(for_user=user_id).select_related("station__device")
    return min((time for automation in others for time in planning.preview(automation, count=1)), default=None)
