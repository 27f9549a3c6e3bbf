"""What becomes of a person's protections, schedules, rule groups and starts on devices that they may not command."""

import math
from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from apps.accounts.events import AccessEnded
from apps.accounts.models import SYSTEM_ID, User
from apps.actions.models import Step
from apps.automation.models import Automation
from apps.commands import pumps
from apps.commands.control import changes
from apps.commands.models import START, STOP, Command, Reason, Status
from apps.core import ticks
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import access, ownership, stations
from apps.devices.models import Authority, Device, Station
from apps.handovers import protections
from apps.handovers.heirs import Heirs
from apps.rules.models import RuleGroup


def lock(user: User) -> None:
    """Lock all that depends on a person. Call it before changing their row, which a pump's commands refer to."""
    ownership.lock_person(user)
    by_role = Q(pk__in=user.authorities.values("device")) | Q(project__in=user.memberships.values("project"))
    stations.lock(ownership.lock_all(Device.objects.filter(by_role | _acts_on(user))))


def _acts_on(user: User) -> Q:
    """The devices with a schedule, protection, waiting start or run of theirs."""
    starts = Command.objects.filter(author=user, command=START, status=Status.QUEUED)
    return (
        Q(pk__in=Automation.objects.filter(author=user).values("station__device"))
        | Q(pk__in=Station.objects.filter(rule_groups__in=protections.of_author(user)).values("device"))
        | Q(pk__in=starts.values("device"))
        | Q(pk__in=Station.objects.filter(pump__state__run__started_by=user.pk).values("device"))
    )


@transaction.atomic
def end(users: Collection[User], device_ids: Collection[str]) -> None:
    """These people have just lost a role on these devices, whose rows the caller has locked."""
    with pumps.locked(device_ids) as controllers:
        for pump in controllers.values():
            changes.cancel_resume(pump.state)
    for user in users:
        review(user)
        if user.is_active:  # an inactive account keeps the rest, which it cannot use
            withdraw_the_rest(user)
    cause = Cause.of_device(next(iter(device_ids))) if len(device_ids) == 1 else Cause()
    publish(AccessEnded(cause, users=[user.pk for user in users]))


@transaction.atomic
def review(user: User) -> None:
    """Where they may no longer command, what stops a pump passes on, and their waiting starts fail."""
    lost = Device.objects.exclude(pk__in=access.devices_of(user, access.COMMANDERS))
    schedules = Automation.objects.filter(author=user, station__device__in=lost)
    affected = ownership.lock_all(lost.filter(_acts_on(user)))
    with pumps.locked(affected) as controllers:
        for pump in controllers.values():
            changes.cancel_resume(pump.state)
            starts = [start for start in pump.waiting(START) if start.author_id == user.pk]
            pump.finish_all(starts, Status.FAILED, Reason.FORBIDDEN)
    heirs = Heirs()
    protections.pass_on(user, lost, heirs)
    _pass_on_stop_schedules(user, schedules.filter(command=STOP), heirs)
    heirs.announce()


def _pass_on_stop_schedules(user: User, schedules: QuerySet[Automation], heirs: Heirs) -> None:
    for schedule in schedules.select_related("station__device"):
        heir = heirs.of(schedule.device)
        if heir != user:
            Automation.objects.filter(pk=schedule.pk).update(author=heir or SYSTEM_ID)
            heirs.note(schedule.device, schedule.name)


def withdraw_the_rest(user: User) -> None:
    allowed = access.devices_of(user, access.COMMANDERS)
    Automation.objects.filter(author=user).exclude(command=STOP).exclude(station__device__in=allowed).delete()
    for group in RuleGroup.objects.filter(owner=user).exclude(pk__in=protections.all_groups()):
        group.stations.remove(*group.stations.exclude(device__in=allowed))
        if not protections.may_bind_widely(user, group):
            group.project, group.all_devices = None, False
            group.save()


def review_everyone() -> None:
    """Rights can also end outside a handover, as when they are changed in the database.

    Staff are left out: one who has not been given a group yet must not lose their protections for that.
    """
    doubtful = User.objects.filter(pk__in=_doubtful_authors()).exclude(is_staff=True, is_active=True)
    ticks.process_due("rights", doubtful, review, math.inf)


def _doubtful_authors() -> set[int]:
    """Those who are inactive, or rest on anything else than a role on each of their devices."""

    def has_role(user: str, device: str) -> Exists:
        roles = Authority.objects.filter(role__in=access.COMMANDERS, user__is_active=True)
        return Exists(roles.filter(user=OuterRef(user), device=OuterRef(device)))

    named = RuleGroup.stations.through.objects.all()
    wide = RuleGroup.objects.filter(Q(all_devices=True) | Q(project__isnull=False))
    authors = {
        *named.exclude(has_role("rulegroup__owner", "station__device")).values_list("rulegroup__owner", flat=True),
        *wide.values_list("owner", flat=True),
        *Step.objects.filter(command=STOP).exclude(author=F("group__owner")).values_list("author", flat=True),
        *Automation.objects.exclude(has_role("author", "station__device")).values_list("author", flat=True),
    }
    return set(filter(None, authors))  # which leaves out Qapu itself, user 0
