from collections.abc import Callable
from dataclasses import asdict
from operator import attrgetter
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Count, Prefetch, Q, QuerySet
from django.utils.translation import gettext as _
from django_filters import CharFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import audit, staff
from apps.accounts.models import Project, User
from apps.accounts.projects import projects_of
from apps.actions.models import MAX_STEPS, Step
from apps.api import base, fields, permissions, ranges
from apps.api.authentication import user_of
from apps.api.lookups import find_device, find_row
from apps.api.people import NameField
from apps.api.views.commands import CommandField
from apps.devices import access, ownership
from apps.devices.models import Device, Station
from apps.notifications.channels import BACKENDS
from apps.rules import backtest, validation
from apps.rules.models import MAX_GROUPS_PER_DEVICE, MAX_RULES, Rule, RuleGroup

MAX_DEVICES = 10_000
Row = TypeVar("Row", Rule, Step)


class DevicesField(serializers.ListField):
    child = fields.DeviceIdField()

    def to_internal_value(self, data: list[str]) -> list[Device]:
        device_ids = set(super().to_internal_value(data))
        user = self.context["request"].user
        devices = list(access.devices_of(user).filter(pk__in=device_ids))
        if unknown := device_ids - {device.pk for device in devices}:
            permissions.refuse_if_visible(user, Device, *unknown)
            raise serializers.ValidationError(_("There is no device {}.").format(min(unknown)), "does_not_exist")
        if access.devices_of(user, access.COMMANDERS).filter(pk__in=device_ids).count() < len(devices):
            raise PermissionDenied(_("Only a device's owner and operators may set rules on it."))
        audit.add_devices(self.context["request"], *device_ids)
        others = RuleGroup.objects.filter(stations__device__in=devices).exclude(pk=getattr(self.root.instance, "pk", 0))
        if others.values("stations").annotate(count=Count("pk")).filter(count__gte=MAX_GROUPS_PER_DEVICE).exists():
            message = _("A device has at most {} rule groups.").format(MAX_GROUPS_PER_DEVICE)
            raise serializers.ValidationError(message, "too_many")
        return devices

    def get_attribute(self, instance: RuleGroup) -> list[str]:
        return sorted(station.device_id for station in instance.stations.all())


def lock_devices(request: Request, group_id: int = 0) -> None:
    """Lock the devices that a group names or will name, before reading the group or the caller's rights on them."""
    given = request.data.get("devices") if isinstance(request.data, dict) else None
    if not isinstance(given, list) or len(given) > MAX_DEVICES:
        given = []
    device_ids = [name for name in (str(each).strip().upper() for each in given) if name.isalnum()]
    named = Q(pk__in=device_ids) | Q(pk__in=Station.objects.filter(rule_groups=group_id).values("device"))
    ownership.lock_all(access.devices_of(user_of(request)).filter(named))


def require(attrs: dict[str, object], names: list[str]) -> None:
    """In a PATCH, DRF requires no field, but rules and steps are replaced as a whole."""
    if missing := [name for name in names if name not in attrs]:
        raise serializers.ValidationError(dict.fromkeys(missing, _("This field is required.")), "required")


class RuleSerializer(serializers.ModelSerializer):
    class Meta:
        model = Rule
        exclude = ["group", "create_time", "update_time"]

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        require(attrs, ["threshold"] if attrs.get("kind") == Rule.Kind.SILENCE else ["operator", "threshold"])
        rule = Rule(**attrs)
        rule.clean()
        return attrs | {"variable": rule.variable}


class StepSerializer(serializers.ModelSerializer):
    command = CommandField(required=False, allow_null=True)
    user = fields.ReferenceField(
        User, fields.active_people, required=False, allow_null=True, help_text="Notify only this person."
    )
    user_name = NameField("user_id")
    author_name = NameField("author_id")
    parameters = serializers.DictField(required=False)
    is_configured = serializers.SerializerMethodField(help_text="False if the operator has not set this channel up.")

    class Meta:
        model = Step
        exclude = ["group", "position", "create_time", "update_time"]

    def to_representation(self, step: Step) -> dict[str, object]:
        """A webhook's address often holds a secret, so others who see the group do not get it."""
        user = self.context["request"].user
        result = super().to_representation(step)
        if step.author_id != user.pk and not staff.may_view(user, Step):
            result["url"] = ""
        return result

    def get_is_configured(self, step: Step) -> bool:
        return step.channel not in BACKENDS or BACKENDS[step.channel].is_configured

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        require(attrs, ["channel"])
        Step(**attrs).clean()
        return attrs


def steps_field() -> serializers.ListSerializer:
    help_text = "Its steps, in order. With none, the owner is notified by inbox, push and e-mail."
    return fields.list_of(StepSerializer(), required=False, max_length=MAX_STEPS, help_text=help_text)


def replace_rows(old: list[Row], new: list[Row], identity: Callable[[Row], object]) -> None:
    """A new row that has the same identity as an old one takes over its id."""
    for row in new:
        if same := next((each for each in old if identity(each) == identity(row)), None):
            old.remove(same)
            row.pk, row.create_time = same.pk, same.create_time
        row.save()
    for row in old:
        row.delete()


def replace_steps(group: RuleGroup, steps: list[dict[str, object]], author: User) -> None:
    """A step that is given again as it was keeps its id, and so does not lose a call or escalation that is pending."""
    names = [field.attname for field in Step._meta.fields if field.editable and field.name not in ("id", "position")]
    new = [Step(group=group, position=number, author=author, **values) for number, values in enumerate(steps, start=1)]
    replace_rows(list(Step.objects.filter(group=group)), new, attrgetter(*names))


class RuleGroupSerializer(serializers.ModelSerializer):
    devices = DevicesField(required=False, max_length=MAX_DEVICES)
    rules = fields.list_of(RuleSerializer(), min_length=1, max_length=MAX_RULES)
    actions = steps_field()
    owner_name = NameField("owner_id")
    project = fields.ReferenceField(
        Project, lambda user: projects_of(user, to_manage=True), required=False, allow_null=True
    )

    class Meta:
        model = RuleGroup
        exclude = ["stations", "create_time", "update_time"]

    def validate(self, attrs: dict[str, Any]) -> dict[str, object]:
        if attrs.get("all_devices") and not access.has_unlimited_access(self.context["request"].user):
            raise PermissionDenied(_("Only staff may watch all devices."))
        old = self.instance or RuleGroup()
        devices = attrs.get("devices", list(old.devices.all()) if old.pk else [])
        validation.check_binding(devices, attrs.get("project", old.project), attrs.get("all_devices", old.all_devices))
        for index, rule in enumerate(attrs.get("rules", [])):
            try:
                validation.check_variable(rule["variable"], devices)
            except ValidationError as error:
                errors = {f"rules.{index}.variable": error.messages}
                raise serializers.ValidationError(errors, "unknown_variable") from None
        return attrs

    def save(self, **kwargs: object) -> RuleGroup:
        devices, rules, steps = (self.validated_data.pop(name, None) for name in ("devices", "rules", "actions"))
        group = super().save(**kwargs)
        if devices is not None:
            group.set_devices(devices)
        if rules is not None:
            # A rule that still watches the same thing keeps its id, so that an alarm that it holds stays open.
            new = [Rule(group=group, **rule) for rule in rules]
            replace_rows(list(group.rules.all()), new, attrgetter("subject", "operator"))
        if steps is not None:
            replace_steps(group, steps, self.context["request"].user)
        kinds = list(group.rules.values_list("kind", flat=True))
        validation.check_decline(kinds, group.match_type, has_commands=group.actions.exclude(command=None).exists())
        return group


def groups_of(user: User) -> QuerySet[RuleGroup]:
    """Return the user's own groups, and those that name a device that they own.

    A group for a whole project or for all devices is left out, since it also holds other people's steps.
    """
    if access.has_unlimited_access(user):
        return RuleGroup.objects.all()
    on_own_devices = RuleGroup.objects.filter(stations__device__in=access.devices_of(user, access.OWNER))
    return RuleGroup.objects.filter(Q(owner=user) | Q(pk__in=on_own_devices))


def check_may_edit(user: User, group: RuleGroup) -> None:
    if staff.has_unlimited_access(user):
        return
    if group.owner_id != user.pk:
        raise PermissionDenied(_("Only whoever made a group may change it."))
    # Having made a group as staff gives no lasting right over the devices that it watches.
    others = group.devices.exclude(pk__in=access.devices_of(user, access.COMMANDERS))
    is_others_project = group.project_id and not projects_of(user, to_manage=True).filter(pk=group.project_id).exists()
    if group.all_devices or is_others_project or others.exists():
        raise PermissionDenied(_("This group watches devices on which you may not set rules."))


class RuleGroupFilter(FilterSet):
    device_id = CharFilter(method="filter_device")

    def filter_device(self, groups: QuerySet, name: str, device_id: str) -> QuerySet:
        return groups.filter(stations__device__in=access.devices_of(self.request.user).filter(pk=device_id.upper()))


class BacktestQuery(serializers.Serializer):
    device_id = fields.DeviceIdField()
    start = ranges.MomentField(required=False)
    end = ranges.MomentField(required=False)


class BacktestEventSerializer(serializers.Serializer):
    type = serializers.CharField()
    time = serializers.DateTimeField()
    rules = serializers.JSONField()


class BacktestSerializer(serializers.Serializer):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField()
    packets = serializers.IntegerField()
    events = BacktestEventSerializer(many=True)
    truncated = serializers.BooleanField(help_text="There were over 1,000 events.")


@base.summarise("the rule groups")
class RuleGroupViewSet(base.ViewSet, viewsets.ModelViewSet):
    """In a change, `rules` and `actions` replace all that the group has. A deleted group's events stay."""

    staff_permissions = permissions.for_model(
        "rules.rulegroup",
        create=["rules.add_rulegroup", *permissions.RULES_AND_STEPS],
        partial_update=["rules.change_rulegroup", *permissions.RULES_AND_STEPS],
        backtest=["rules.view_rulegroup", permissions.VIEW_DEVICE],
    )
    serializer_class = RuleGroupSerializer
    shows_secrets = True  # A webhook's URL often holds its key.
    filterset_class = RuleGroupFilter
    locks_caller = True

    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        super().initial(request, *args, **kwargs)
        if request.method not in SAFE_METHODS:
            lock_devices(request, self.kwargs.get("id", 0))

    def restrict(self, queryset: QuerySet) -> QuerySet:
        shown = Prefetch("stations", Station.objects.filter(device__in=access.devices_of(self.user)))
        return groups_of(self.user).prefetch_related("rules", "actions__command", shown)

    def check_object_permissions(self, request: Request, group: RuleGroup) -> None:
        if request.method not in SAFE_METHODS:
            check_may_edit(self.user, group)
        audit.add_devices(request, *(station.device_id for station in group.stations.all()))

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.save(owner=self.user)

    @extend_schema(
        summary="See when a group would have fired", parameters=[BacktestQuery], responses=BacktestSerializer
    )
    @action(detail=True, is_heavy=True)
    def backtest(self, request: Request, id: int) -> Response:
        """It covers the last 30 days unless a range is given, and causes no action."""
        group = find_row(self.user, groups_of(self.user), id)
        query = self.read_query(BacktestQuery)
        device = find_device(request, query["device_id"])
        start, end = (ranges.to_datetime(query.get(name), device.zone) for name in ("start", "end"))
        return Response(asdict(backtest.run(group, device, start, end, access.since(self.user, device))))
