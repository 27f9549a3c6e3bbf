"""A rule group with a stop step belongs to the pump. When its author loses the pump, it passes to the owner."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from django.db.models import Q, QuerySet
from django.utils import translation

from apps.accounts.models import SYSTEM_ID, User
from apps.accounts.projects import projects_of
from apps.actions.models import COMMAND, WEBHOOK, Alarm, Step
from apps.commands.models import STOP
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import access, ownership, stations
from apps.devices.events import ProtectionsPassed
from apps.devices.models import Device
from apps.handovers.events import PassedToStaff
from apps.rules import presets, sentences
from apps.rules.models import DeviceRuleState, RuleGroup
from apps.rules.transitions import State

# The names of reassigned protections and stop schedules, by device. None holds those that watch many devices.
Reassigned = defaultdict[Device | None, list[str]]


def all_groups() -> QuerySet[RuleGroup]:
    return RuleGroup.objects.filter(pk__in=Step.objects.filter(command=STOP).values("group"))


def of_author(user: User) -> QuerySet[RuleGroup]:
    """Return the protections that the user owns, or whose stop step they wrote in the admin."""
    written = Step.objects.filter(command=STOP, author=user).values("group")
    return all_groups().filter(Q(owner=user) | Q(pk__in=written)).order_by("pk")


def may_watch_all(user: User, group: RuleGroup) -> bool:
    """For a group that watches a project or all devices, whether the user may command all of those."""
    lost = access.not_commanded_by(user)
    if group.all_devices:
        return user.is_staff and not lost.exists()
    if not group.project_id:
        return True
    manages_project = projects_of(user, to_manage=True).filter(pk=group.project_id).exists()
    return manages_project and not lost.filter(project=group.project_id).exists()


def reassign(user: User) -> Reassigned:
    """Give the user's protections of devices that they may not command to each device's owner, or to the staff."""
    lost = access.not_commanded_by(user)
    reassigned: Reassigned = defaultdict(list)
    for group in of_author(user):
        if group.owner not in (None, user):  # The user wrote only the stop step, which the group's owner takes over.
            if group.watched.filter(pk__in=lost).exists():
                _reassign_steps(group.actions.filter(author=user), group.owner)
            continue
        by_owner = defaultdict(list)
        for device in group.devices.filter(pk__in=lost):
            if (owner := ownership.owner_of(device)) != user:  # An inactive owner keeps their own.
                by_owner[owner].append(device)
                reassigned[device].append(group.name)
        for owner, devices in by_owner.items():
            own = _split_off(group, devices)
            _set_owner(own, owner, own.actions.filter(author=user))
        if not may_watch_all(user, group):  # Its devices have no single owner.
            _set_owner(group, None, group.actions.filter(author=user))
            reassigned[None].append(group.name)
    return reassigned


def notify_new_owner(device: Device | None, names: list[str]) -> None:
    """Notify the device's owner of what was reassigned to them, or else the staff."""
    if names:
        owner = ownership.owner_of(device) if device else None
        event_type = ProtectionsPassed if owner and owner.is_active else PassedToStaff
        publish(event_type(Cause.of_device(device.pk if device else None), names=names))


def copy_from_project(device: Device, project_id: int | None) -> None:
    """Give a device that has left this project its own copies of the project's protections."""
    groups = _of_project(device, project_id)
    for group in groups:
        own = _split_off(group, [device])
        _set_owner(own, ownership.owner_of(device), own.actions.all())
    notify_new_owner(device, [group.name for group in groups])


def transfer(device: Device, new_owner: User | None, project_id: int | None) -> None:
    """The device keeps its protections, without the former owner's texts, recipients and webhooks."""
    names = []
    named = all_groups().filter(stations__device=device).exclude(owner=new_owner or SYSTEM_ID).order_by("pk")
    for group in [*named, *_of_project(device, project_id)]:
        own = _split_off(group, [device])
        own.name = _neutral_name(own, new_owner)
        _set_owner(own, new_owner, own.actions.all())
        own.actions.update(text="", recipients=Step.Recipients.OWNER)
        names.append(own.name)
    notify_new_owner(device, names)


def _of_project(device: Device, project_id: int | None) -> list[RuleGroup]:
    """Return the project's protections, except those that the device copied when it left the project before."""
    if not project_id:
        return []
    own = {sentences.of_group(group) for group in all_groups().filter(stations__device=device, is_active=True)}
    groups = all_groups().filter(project=project_id, is_active=True, all_devices=False).order_by("pk")
    return [group for group in groups if sentences.of_group(group) not in own]


def _neutral_name(group: RuleGroup, reader: User | None) -> str:
    language = reader.language if reader else "en"
    for template in presets.TEMPLATES.values():
        if group.name in (template.title("en"), template.title("tr")):
            return template.title(language)
    with translation.override(language):
        return sentences.of_group(group)[:100]


def _split_off(group: RuleGroup, devices: Collection[Device]) -> RuleGroup:
    """Return a group that watches only these devices: this one if it does, or else a copy that takes them over."""
    leaving = stations.get_or_create([device.pk for device in devices])
    copy = RuleGroup.objects.get(pk=group.pk)
    if not (group.all_devices or group.project_id or group.stations.exclude(device__in=devices).exists()):
        return copy
    copy.pk, copy._state.adding = None, True
    copy.project, copy.all_devices = None, False
    copy.save()
    rule_ids = {}
    for rule in group.rules.all():
        old_id = rule.pk
        rule.pk, rule.group = None, copy
        rule.save()
        rule_ids[old_id] = rule.pk
    for step in group.actions.all():
        step.pk, step.group = None, copy
        step.save()
    copy.stations.set(leaving)
    group.stations.remove(*leaving)
    _move_state(group, copy, devices, rule_ids)
    return copy


def _move_state(group: RuleGroup, copy: RuleGroup, devices: Collection[Device], rule_ids: dict[int, int]) -> None:
    """Move the rule state to the copy, so that a duration goes on counting and an open alarm can end."""
    stored = DeviceRuleState.objects.filter(group=group, device__in=devices)
    for row in stored:
        state = msgspec.convert(row.memory, State, str_keys=True)
        state.streaks = {rule_ids[key]: streak for key, streak in state.streaks.items() if key in rule_ids}
        state.known_rules = [rule_ids[key] for key in state.known_rules if key in rule_ids]
        memory = msgspec.to_builtins(state, str_keys=True)
        DeviceRuleState.objects.create(device_id=row.device_id, group=copy, is_active=row.is_active, memory=memory)
    stored.delete()
    Alarm.objects.filter(group=group, device__in=devices, reset_time=None).update(group=copy)


def _set_owner(group: RuleGroup, owner: User | None, steps: QuerySet[Step]) -> None:
    group.owner = owner
    group.save()
    _reassign_steps(steps, owner)


def _reassign_steps(steps: QuerySet[Step], owner: User | None) -> None:
    """Drop what the new owner never asked for: webhooks, commands other than stop, and named recipients."""
    steps.filter(Q(channel=WEBHOOK) | (Q(channel=COMMAND) & ~Q(command=STOP))).delete()
    steps.update(author=owner or SYSTEM_ID, user=None)
