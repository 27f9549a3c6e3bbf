"""Saves automations, and says when they run next."""

from datetime import datetime
from itertools import islice

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import User
from apps.automation.models import Automation
from apps.core import locks


def hold(*device_ids: str) -> None:
    """Whoever changes or runs a device's automations holds this, so that a run sees a settled state."""
    locks.hold(locks.Lock.AUTOMATION, map(locks.slot_of, device_ids))


@transaction.atomic
def save(automation: Automation, author: User) -> None:
    """It has the rights of whoever saved it last."""
    locks.hold(locks.Lock.CONFLICTS, [locks.slot_of(automation.device_id)])  # the check is slow; no run waits for it
    automation.clean()
    hold(automation.device_id)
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
