"""The staff groups that Qapu ships. None may change a group, a member of staff or a password."""

import re

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission
from django.db.models import Model

from apps.accounts.models import ShippedGroup

SUPPORT = "Read-only support"
TECHNICIANS = "Field technicians"
OPERATORS = "Fleet operators"

# No group may view a model with such a field. A webhook's URL often holds its key, and no page shows a password.
SECRET = re.compile("secret|token|url")
# Technicians do not need to see customers' money and messages, partners' deliveries or the audit trail.
OFFICE_APPS = ("billing", "finance", "notifications", "egress", "core", "privacy")

ALL = "view add change delete"
TECHNICIAN_ACTIONS = {
    "devices.device": "add change",
    "devices.sim": "add change",
    "devices.authority": "add",
    "claims.label": "add delete",
    "devices.site": "add change",
    "devices.ownership": "change",
    "devices.placement": "add change",
    "devices.equipment": ALL,
    "pipeline.calibrationprofile": "add change",
    "pipeline.calibrationassignment": ALL,
    "commands.command": "add",
    "commands.lockout": "add change",
    "automation.automation": ALL,
    "rules.rulegroup": ALL,
    "rules.rule": ALL,
    "actions.step": ALL,
    "actions.alarm": "change",
    "notes.note": "add",
}
OPERATOR_ACTIONS = {
    "accounts.user": "add change",
    "accounts.project": "add change",
    "accounts.membership": ALL,
    "devices.pumpassignment": "add delete",
    "devices.authority": "delete",
    "devices.invitation": "delete",
    "devices.site": "delete",
    "devices.sim": "delete",
    "pipeline.calibrationprofile": "delete",
    "pipeline.synthesisrule": ALL,
    "pipeline.synthesisassignment": ALL,
    "notes.note": ALL,
    "irrigation.irrigation": "change",
    "irrigation.runinputfailure": ALL,
    "finance.tariff": ALL,
    "finance.tariffversion": ALL,
    "finance.tariffband": ALL,
    "finance.tarifftax": ALL,
    "finance.reactivelimit": ALL,
    "finance.contract": ALL,
    "finance.entry": ALL,
    "billing.billingsettings": "add change",
    "billing.price": ALL,
    "billing.priceband": ALL,
    "billing.sitemove": "delete",
    "billing.payment": "add",
    "billing.statement": "add",
    "wells.permit": ALL,
    "egress.policy": ALL,
    "egress.delivery": "change",
    "fota.image": "add change",
    "fota.rollout": "add change",
    "notifications.pushtoken": "view delete",
    "observer.pipelinerun": "change",
    "core.deadletter": "change",
    "ops.archive": "change",
}


def _holds_secrets(model: type[Model]) -> bool:
    names = [str(model._meta.model_name), *(field.name for field in model._meta.fields)]
    return any(SECRET.search(name) for name in names)


def _view_permissions(*, without: tuple[str, ...] = ()) -> set[str]:
    return {
        f"{model._meta.app_label}.view_{model._meta.model_name}"
        for model in apps.get_models()
        if model._meta.app_config.name.startswith("apps.")
        and model._meta.app_label not in without
        and "view" in model._meta.default_permissions
        and not _holds_secrets(model)
    }


def _permissions_for(actions: dict[str, str]) -> set[str]:
    """For example, {"devices.sim": "add"} gives devices.add_sim."""
    return {model.replace(".", f".{verb}_") for model, verbs in actions.items() for verb in verbs.split()}


def permissions_by_group() -> dict[str, set[str]]:
    return {
        SUPPORT: _view_permissions(),
        TECHNICIANS: _view_permissions(without=OFFICE_APPS) | _permissions_for(TECHNICIAN_ACTIONS),
        OPERATORS: _view_permissions() | _permissions_for(TECHNICIAN_ACTIONS) | _permissions_for(OPERATOR_ACTIONS),
    }


def add() -> None:
    """Create each group once and grant it each permission once, so that a superuser's later changes are kept."""
    for app in apps.get_app_configs():
        create_permissions(app, verbosity=0)  # Django has not yet made those of the apps that come after this one
    stored = {
        f"{permission.content_type.app_label}.{permission.codename}": permission
        for permission in Permission.objects.select_related("content_type")
    }
    for name, wanted in permissions_by_group().items():
        shipped, is_new = ShippedGroup.objects.get_or_create(name=name)
        # If the operator has their own group of this name, its members must gain nothing.
        if is_new and not Group.objects.filter(name=name).exists():
            shipped.group = Group.objects.create(name=name)
        missing = wanted - set(shipped.given)
        if shipped.group and missing:
            shipped.group.permissions.add(*(stored[permission] for permission in missing))
            shipped.given = sorted({*shipped.given, *missing})
            shipped.save()
