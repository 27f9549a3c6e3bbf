"""Saves automations, and says when they run next."""

from datetime import datetime
from itertools import islice

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import User
from apps.automation.models import Automation
from apps.commands.models import Reason
from apps.commands.safety import Refused
from apps.core import locks
from apps.devices import access
from apps.devices.models import Station


def lock(automation: Automation) -> None:
    """Whoever changes or runs an automation holds its station's lock. A swap may give that another device meanwhile."""
    locked = locks.hold_rows(locks.Lock.STATION, Station.objects.filter(pk=automation.station_id))
    if not locked or (automation.pk and not Automation.objects.filter(pk=automation.pk).exists()):
        raise Automation.DoesNotExist
    automation.station = locked[0]


@transaction.atomic
def save(automation: Automation, author: User) -> None:
    """It has the rights of whoever saved it last."""
    locks.hold(locks.Lock.SCHEDULES, [automation.station_id % locks.SLOTS])  # the check is slow; no run waits for it
    automation.clean()
    lock(automation)
    if not access.may_command(author, automation.device_id):  # a handover may have come first
        raise Refused(Reason.FORBIDDEN)
    now, stored = timezone.now(), Automation.objects.filter(pk=automation.pk).first()
    if not automation.is_active:
        automation.next_time = None
    elif stored and stored.is_active and stored.schedule == automation.schedule:
        automation.next_time = stored.next_time  # a run that is due this instant is not lost to an edit
    else:
        automation.next_time = automation.schedule.after(now)
    automation.author = author
    automation.save()


def preview(automation: Automation, count: int = 5) -> list[datetime]:
    times = islice(automation.schedule.times(timezone.now()), count)
    return [time.astimezone(automation.device.zone) for time in times]
