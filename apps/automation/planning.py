"""Saves automations, and says when they run next."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from operator import attrgetter

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.automation.models import Automation, Skip, SkipCondition
from apps.automation.schedules import INSTANT
from apps.commands.models import START, Reason
from apps.commands.safety import Refused
from apps.core import locks
from apps.devices import access
from apps.devices.field_errors import field_error
from apps.devices.models import Station

SETTINGS = attrgetter(
    *Automation.TIMING_FIELDS,
    *("kind", "command_id", "parameters", "duration_sec", "for_user_id", "field"),
    *("is_active", "paused_until", "skip_next"),
)
COMPARISON = attrgetter("station_id", "variable", "statistic", "hours", "operator", "threshold")


def lock(automation: Automation) -> None:
    """Lock the station before an automation is changed or run, and reload it, as a swap may change its device."""
    locked = locks.hold_rows(locks.Lock.STATION, Station.objects.filter(pk=automation.station_id))
    if not locked or (automation.pk and not Automation.objects.filter(pk=automation.pk).exists()):
        raise Automation.DoesNotExist
    automation.station = locked[0]


def automations_of(user: User) -> QuerySet[Automation]:
    """The automations that the user may see. A member sees only their own turns."""
    own_turns = Q(for_user=user, station__device__in=access.devices_of(user, access.WITH_MEMBERS))
    return Automation.objects.filter(Q(station__device__in=access.devices_of(user)) | own_turns)


def check_rights(automation: Automation, user: User) -> None:
    """Raise unless the user may save, run or delete it. A member may do so with their own turns."""
    is_own_turn = automation.for_user_id == user.pk and access.is_assigned(user, automation.device_id)
    if not is_own_turn and not access.may_command(user, automation.device_id):
        raise Refused(Reason.FORBIDDEN)


def complete_for_member(automation: Automation, user: User) -> None:
    """A member's schedule is a start for themself. It needs a duration, as they may not schedule a stop."""
    if not access.is_mere_member(user, automation.device_id):
        return
    if automation.command_id != START or automation.for_user_id not in (None, user.pk):
        raise Refused(Reason.FORBIDDEN, _("A member may schedule only their own starts."))
    if not automation.duration_sec:
        raise field_error("duration_sec", _("A member's schedule needs a duration."), code="required")
    automation.for_user = user


def find_repeated(draft: Automation, author: User, conditions: Sequence[SkipCondition] | None) -> Automation | None:
    """Return the active automation that this very request has made before, as when a program retries."""
    wanted = list(map(COMPARISON, conditions or []))
    for stored in draft.station.automations.filter(is_active=True, author=author, name=draft.name):
        if SETTINGS(stored) == SETTINGS(draft) and list(map(COMPARISON, stored.skip_if.all())) == wanted:
            return stored
    return None


@transaction.atomic
def create(draft: Automation, author: User, conditions: Sequence[SkipCondition] | None = None) -> Automation:
    """Save a new automation, or return the one that an earlier try has saved."""
    _lock_schedules(draft)
    if repeated := find_repeated(draft, author, conditions):
        return repeated
    save(draft, author, conditions)
    return draft


def _lock_schedules(automation: Automation) -> None:
    """The search for conflicts is slow, so it has a lock of its own, for which no command waits."""
    locks.hold(locks.Lock.SCHEDULES, [automation.station_id % locks.SLOTS])


@transaction.atomic
def save(automation: Automation, author: User, conditions: Sequence[SkipCondition] | None = None) -> None:
    """Validate and save an automation. From now on it runs with the rights of `author`.

    `conditions` replace its weather conditions, and read their stations with the rights of `author` for good.
    """
    _lock_schedules(automation)
    now = timezone.now()  # A time that `clean` accepts must still be run if it passes during the checks.
    automation.clean(has_conditions=None if conditions is None else bool(conditions))
    lock(automation)
    check_rights(automation, author)  # A handover may have come first.
    if stored := Automation.objects.filter(pk=automation.pk).first():
        check_rights(stored, author)
    # A run may have used up `skip_next` since the caller read the automation.
    if stored and automation.next_time and stored.next_time != automation.next_time:
        automation.skip_next &= not stored.runs.filter(due_time=automation.next_time, reason=Skip.SKIP_NEXT).exists()
    if not automation.is_active:
        automation.next_time = None
    elif stored and stored.is_active and stored.schedule == automation.schedule:
        automation.next_time = stored.next_time  # An edit must not skip a run that is due this instant.
    else:
        automation.next_time = automation.schedule.after(now)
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
