"""What becomes of a person's protections, schedules, rule groups and starts on devices that they may not command."""

from collections.abc import Collection, Mapping

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from apps.accounts.events import AccessEnded
from apps.accounts.models import SYSTEM_ID, User
from apps.actions.models import Step
from apps.automation.models import Automation
from apps.commands import pumps
from apps.commands.control import changes
from apps.commands.controller import Controller
from apps.commands.models import START, STOP, Command, Reason, Status
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import access, ownership, stations
from apps.devices.models import Authority, Device, Station
from apps.handovers import protections
from apps.rules.models import RuleGroup


def lock(user: User) -> None:
    """Lock all that depends on a person. Call it before changing their row, which a pump's commands refer to."""
    ownership.lock_person(user)
    stations.lock(ownership.lock_all(Device.objects.filter(_by_role(user) | _devices_affected_by(user))))


def _by_role(user: User) -> Q:
    return Q(pk__in=user.authorities.values("device")) | Q(project__in=user.memberships.values("project"))


def lock_for_end(users: Collection[User], device_ids: Collection[str]) -> None:
    """Lock all that `end` changes, devices before stations. The users may also have lost other devices earlier."""
    others = [device_id for user in users for device_id in _lock_lost_devices(user)]
    stations.lock({*device_ids, *others})


def _lock_lost_devices(user: User) -> set[str]:
    return ownership.lock_all(access.not_commanded_by(user).filter(_devices_affected_by(user)))


def _devices_affected_by(user: User) -> Q:
    """Match the devices that have a schedule, protection, queued start or run of the user's."""
    starts = Command.objects.filter(author=user, command=START, status=Status.QUEUED)
    return (
        Q(pk__in=Automation.objects.filter(Q(author=user) | Q(for_user=user)).values("station__device"))
        | Q(pk__in=Station.objects.filter(rule_groups__in=protections.of_author(user)).values("device"))
        | Q(pk__in=starts.values("device"))
        | Q(pk__in=Station.objects.filter(pump__state__run__started_by=user.pk).values("device"))
    )


@transaction.atomic
def end(users: Collection[User], device_ids: Collection[str]) -> None:
    """Call this when these users have lost a role on these devices. The caller has locked the devices' rows."""
    lock_for_end(users, device_ids)
    with pumps.locked(device_ids) as controllers:
        for pump in controllers.values():
            _cancel_resume(pump, users)
        for user in users:
            _end_turns(user, controllers)
    for user in users:
        review(user)
        if user.is_active:  # An inactive account keeps its other rules, which cannot act without its rights.
            remove_other_rules(user)
    cause = Cause.of_device(next(iter(device_ids))) if len(device_ids) == 1 else Cause()
    publish(AccessEnded(cause, users=[user.pk for user in users]))


def _cancel_resume(pump: Controller, users: Collection[User]) -> None:
    """Another member's turn has nothing to do with these users' handover."""
    run = pump.state.run
    if run and (not run.for_user or any(user.pk in (run.for_user, run.started_by) for user in users)):
        changes.cancel_resume(pump.state)


def _end_turns(user: User, controllers: Mapping[str, Controller]) -> None:
    """On those of these pumps that the user has lost altogether, end the turns that others made for them."""
    kept = access.devices_of(user, access.WITH_MEMBERS).filter(pk__in=list(controllers)).values_list("pk", flat=True)
    lost = controllers.keys() - set(kept)
    if user.is_active:
        Automation.objects.filter(for_user=user, station__device__in=lost).delete()
    for device_id in lost:
        pump = controllers[device_id]
        starts = [start for start in pump.waiting(START) if start.for_user_id == user.pk]
        pump.finish_all(starts, Status.FAILED, Reason.FORBIDDEN)


@transaction.atomic
def review(user: User) -> None:
    """On devices that the user may no longer command, fail their queued starts and reassign what stops the pump."""
    with pumps.locked(_lock_lost_devices(user)) as controllers:
        for device_id, pump in controllers.items():
            starts = [start for start in pump.waiting(START) if start.author_id == user.pk]
            if access.is_assigned(user, device_id):  # A member keeps their own turns.
                starts = [start for start in starts if start.for_user_id != user.pk]
            else:
                _cancel_resume(pump, [user])
            pump.finish_all(starts, Status.FAILED, Reason.FORBIDDEN)
    reassigned = protections.reassign(user)
    stop_schedules = Automation.objects.filter(
        author=user, command=STOP, station__device__in=access.not_commanded_by(user)
    )
    for schedule in stop_schedules.select_related("station__device"):
        if (owner := ownership.owner_of(schedule.device)) != user:
            Automation.objects.filter(pk=schedule.pk).update(author=owner or SYSTEM_ID)
            reassigned[schedule.device].append(schedule.name)
    for device, names in reassigned.items():
        protections.notify_new_owner(device, names)


def remove_other_rules(user: User) -> None:
    """Take the user's schedules and rule groups that stop no pump off the devices that they may not command."""
    allowed = access.devices_of(user, access.COMMANDERS)
    own_turns = Q(for_user=user, station__device__in=access.devices_of(user, access.STARTERS))
    written = Automation.objects.filter(author=user).exclude(command=STOP).exclude(own_turns)
    written.exclude(station__device__in=allowed).delete()
    Automation.objects.filter(for_user=user).exclude(station__device__in=Device.objects.filter(_by_role(user))).delete()
    for group in RuleGroup.objects.filter(owner=user).exclude(pk__in=protections.all_groups()):
        group.stations.remove(*group.stations.exclude(device__in=allowed))
        if not protections.may_watch_all(user, group):
            group.project, group.all_devices = None, False
            group.save()


def authors_to_review() -> QuerySet[User]:
    """Return the authors who are inactive, or lack a direct role on one of their devices.

    Staff are left out: one who has not been given a group yet must not lose their protections for that.
    """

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
    return User.objects.filter(pk__in=authors - {None, SYSTEM_ID}).exclude(is_staff=True, is_active=True)
