"""Saves automations, and says when they run next."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import User
from apps.automation.models import Automation, Skip, SkipCondition
from apps.automation.schedules import INSTANT
from apps.commands.models import Reason
from apps.commands.safety import Refused
from apps.core import locks
from apps.devices import access
from apps.devices.models import Station


def lock(automation: Automation) -> None:
    """Lock the station before an automation is changed or run, and reload it, as a swap may change its device."""
    locked = locks.hold_rows(locks.Lock.STATION, Station.objects.filter(pk=automation.station_id))
    if not locked or (automation.pk and not Automation.objects.filter(pk=automation.pk).exists()):
        raise Automation.DoesNotExist
    automation.station = locked[0]


@transaction.atomic
def save(automation: Automation, author: User, conditions: Sequence[SkipCondition] | None = None) -> None:
    """Validate and save an automation. From now on it runs with the rights of `author`.

    `conditions` replace its weather conditions, and read their stations with the rights of `author` for good.
    """
    # The search for conflicts is slow, so it has a lock of its own, for which no command waits.
    locks.hold(locks.Lock.SCHEDULES, [automation.station_id % locks.SLOTS])
    automation.clean(has_conditions=None if conditions is None else bool(conditions))
    lock(automation)
    if not access.may_command(author, automation.device_id):  # A handover may have come first.
        raise Refused(Reason.FORBIDDEN)
    stored = Automation.objects.filter(pk=automation.pk).first()
    if stored and stored.next_time != automation.next_time:  # A run came after the caller had read the automation.
        automation.skip_next &= not stored.runs.filter(due_time=automation.next_time, reason=Skip.SKIP_NEXT).exists()
    if not automation.is_active:
        automation.next_time = None
    elif stored and stored.is_active and stored.schedule == automation.schedule:
        automation.next_time = stored.next_time  # An edit must not skip a run that is due this instant.
    else:
        automation.next_time = automation.schedule.after(timezone.now())
    automation.author = author
    automation.save()
    if conditions is not None:
        automation.skip_if.all().delete()
        for condition in conditions:
            condition.automation, condition.author = automation, author
            condition.save()


def preview(automation: Automation, count: int = 5) -> list[datetime]:
    """Return the next due times that are neither paused nor marked to be skipped."""
    after = timezone.now()
    if automation.skip_next:
        after = automation.schedule.after(after) or after
    if automation.pause_end:
        after = max(after, automation.pause_end - INSTANT)
    times = islice(automation.schedule.times(after), count)
    return [time.astimezone(automation.device.zone) for time in times]
