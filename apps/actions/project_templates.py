"""Uses a rule template on many devices. Each motor gets its own limit, and none gets a protection twice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project, User
from apps.actions.models import Step
from apps.core import sql
from apps.devices import access, ownership
from apps.devices.field_errors import field_error
from apps.devices.models import Device, DeviceKind
from apps.rules import bindings, presets
from apps.rules.models import MAX_GROUPS_PER_DEVICE, Rule, RuleGroup

MAX_DEVICES = 2000
FOR_WEATHER_STATIONS = {"frost"}
FOR_ALL_DEVICES = {"low_battery", "silence"}
SUBJECT = attrgetter("subject", "operator")
LIMITS = attrgetter("subject", "threshold", "reset_threshold", "duration_sec")
EFFECT = attrgetter("on", "channel", "recipients", "user_id", "url", "command_id", "unacknowledged_sec")


class Status(StrEnum):
    CREATED = "created"
    ACTIVATED = "activated"
    EXISTS = "exists"
    DIFFERS = "differs"
    NO_NAMEPLATE = "no_nameplate"
    NOT_APPLICABLE = "not_applicable"
    TOO_MANY = "too_many"


MESSAGES = {
    Status.CREATED: _("It has the new rule group."),
    Status.ACTIVATED: _("It had this rule group already, which is now switched on."),
    Status.EXISTS: _("It has this rule group already."),
    Status.DIFFERS: _("It has such a rule group with other settings, which was left as it is. Change or delete that."),
    Status.NO_NAMEPLATE: _("It got no rule group, because no nameplate gives its motor's rated current."),
    Status.TOO_MANY: _("It got no rule group, because it has too many."),
}


@dataclass
class Result:
    device_id: str
    name: str
    status: Status
    message: str
    group: int | None = None
    limit: float | None = None
    rules: Sequence[Rule] = ()


@dataclass(frozen=True)
class Order:
    """What a user wants of a template."""

    name: str
    limit: float | None
    is_active: bool
    steps: Sequence[Mapping[str, object]]
    user: User
    language: str
    title: str = ""
    duration_sec: int = 0
    is_from_admin: bool = False

    @property
    def owner_id(self) -> int | None:
        """A group that is made in the admin belongs to all staff."""
        return None if self.is_from_admin else self.user.pk


def use(order: Order, project: Project) -> list[Result]:
    """Return a result for each of the project's devices that the template suits."""
    reached = Device.objects.all() if order.is_from_admin else access.devices_of(order.user, access.COMMANDERS)
    return use_on_devices(order, _suited(order, reached.filter(project=project, station__swapped_from=None)))


def use_on_devices(order: Order, suited: QuerySet[Device], *, beside_others: bool = False) -> list[Result]:
    """Devices with the same rules share one new group. With `beside_others`, one with other settings is no obstacle."""
    if suited.count() > MAX_DEVICES:
        raise field_error("project", _("A template takes at most {} devices.").format(MAX_DEVICES), code="too_many")
    devices = {device.pk: device for device in suited.filter(pk__in=ownership.lock_all(suited))}
    groups = _groups_of(devices)
    results = [_plan(order, device, groups[device.pk], devices) for device in devices.values()]
    for result in results:
        if beside_others and result.status == Status.DIFFERS and len(groups[result.device_id]) < MAX_GROUPS_PER_DEVICE:
            result.status, result.message = Status.CREATED, str(MESSAGES[Status.CREATED])

    waiting = defaultdict(list)
    for result in results:
        if result.status == Status.CREATED:
            waiting[frozenset(map(LIMITS, result.rules))].append(result)
    for own in waiting.values():
        group = _create(order, [devices[result.device_id] for result in own])
        for result in own:
            result.group = group.pk
    drafts = {each.group for each in results if each.group and each.status == Status.ACTIVATED}
    for group in RuleGroup.objects.filter(pk__in=drafts):
        group.is_active = True
        group.save()
    return results


def _suited(order: Order, devices: QuerySet[Device]) -> QuerySet[Device]:
    if order.name in FOR_ALL_DEVICES:
        return devices
    if order.name in FOR_WEATHER_STATIONS:
        return devices.filter(kind=DeviceKind.WEATHER_STATION)
    return devices.exclude(kind=DeviceKind.WEATHER_STATION)


def _plan(order: Order, device: Device, groups: Sequence[RuleGroup], all_device_ids: Collection[str]) -> Result:
    template = presets.TEMPLATES[order.name]
    limit = template.limit_for(device, order.limit)
    if limit is None and template.limit_of:
        return Result(device.pk, device.name, Status.NO_NAMEPLATE, str(MESSAGES[Status.NO_NAMEPLATE]))
    try:
        rules = [Rule(**fields) for fields in template.rules_for(device, limit, order.duration_sec)]
    except ValidationError as error:
        if "devices" not in error.message_dict:  # The request itself is wrong, and not this device.
            raise
        return Result(device.pk, device.name, Status.NOT_APPLICABLE, " ".join(error.messages))
    status, group = _judge(order, groups, rules)
    if (
        group
        and status == Status.ACTIVATED
        and any(each.device_id not in all_device_ids for each in group.stations.all())
    ):
        status = Status.DIFFERS  # Switching it on would affect devices that this request is not about.
    return Result(device.pk, device.name, status, str(MESSAGES[status]), group.pk if group else None, limit, rules)


def _groups_of(device_ids: Collection[str]) -> dict[str, list[RuleGroup]]:
    """Return the groups that watch each device, the active ones first."""
    bound = set(sql.fetch(f"SELECT * FROM {bindings.BINDINGS} WHERE device_id = ANY(%s)", [list(device_ids)]))
    groups = RuleGroup.objects.prefetch_related("rules", "actions", "stations").in_bulk({pk for _id, pk in bound})
    found = defaultdict(list)
    for device_id, group_id in sorted(bound, key=lambda pair: (not groups[pair[1]].is_active, pair[1])):
        found[device_id].append(groups[group_id])
    return found


def _judge(order: Order, groups: Sequence[RuleGroup], rules: Sequence[Rule]) -> tuple[Status, RuleGroup | None]:
    """A group stands in for a new one if it watches the same, and is the user's own or already sends the commands."""
    steps = [Step(**fields) for fields in order.steps]
    commands = _commands(steps)
    similar = [
        group
        for group in groups
        if group.match_type == presets.TEMPLATES[order.name].match_type
        and set(map(SUBJECT, group.rules.all())) == set(map(SUBJECT, rules))
        and (group.owner_id == order.owner_id or _sends(group, commands))
    ]
    for group in similar:
        has_limits = set(map(LIMITS, group.rules.all())) == set(map(LIMITS, rules))
        if has_limits and set(map(EFFECT, steps)) <= set(map(EFFECT, group.actions.all())):
            if group.is_active or not order.is_active:
                return Status.EXISTS, group
            is_as_ordered = len(group.actions.all()) == len(steps) and not (group.project_id or group.all_devices)
            if is_as_ordered and not similar[0].is_active:
                return Status.ACTIVATED, group
    if similar:
        return Status.DIFFERS, similar[0]
    return Status.TOO_MANY if len(groups) >= MAX_GROUPS_PER_DEVICE else Status.CREATED, None


def _sends(group: RuleGroup, commands: set[tuple[object, ...]]) -> bool:
    return group.is_active and bool(commands) and commands <= _commands(group.actions.all())


def _commands(steps: Iterable[Step]) -> set[tuple[object, ...]]:
    return {(step.on, step.command_id, step.unacknowledged_sec) for step in steps if step.command_id}


def _create(order: Order, devices: Sequence[Device]) -> RuleGroup:
    group = presets.create(
        order.name,
        devices,
        order.limit,
        order.language,
        title=order.title,
        duration_sec=order.duration_sec,
        is_active=order.is_active,
        owner_id=order.owner_id,
    )
    for position, fields in enumerate(order.steps, start=1):
        Step.objects.create(group=group, position=position, author=order.user, **fields)
    return group
