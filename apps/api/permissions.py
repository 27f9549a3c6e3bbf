"""Staff get through the API only what their Django permissions give them.

Each view declares `staff_permissions`: for each of its actions (or, in a plain view, methods), the permissions that
staff need. Staff who hold them all can access everybody's data there. Other staff are ordinary users there, and
so are all staff but superusers on a route that declares nothing.
"""

import copy
from collections.abc import Callable, Mapping, Sequence

from django.db.models import Model
from django.utils.translation import gettext_lazy as _
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from apps.accounts import staff
from apps.accounts.models import User
from apps.actions.models import Step
from apps.api.authentication import user_of
from apps.devices import access

# A permission's name, or a function that names those which this particular request needs
Requirement = str | Callable[[Request], Sequence[str]]
Declaration = Mapping[str, Sequence[Requirement]]

OWN_ROLES_ONLY: Declaration = {}  # for a view on which no permission gives staff more than anyone has
VIEW_DEVICE = "devices.view_device"


def for_model(model: str, **others: Sequence[Requirement]) -> Declaration:
    """Declare the admin's permissions for the usual actions on a model such as `devices.site`, and any `others`."""
    view, add, change, delete = (model.replace(".", f".{verb}_") for verb in ("view", "add", "change", "delete"))
    usual = {"list": [view], "retrieve": [view], "create": [add], "partial_update": [change], "destroy": [view, delete]}
    return {**usual, **others}


def to_write(*models: str) -> list[str]:
    """List the permissions for rows that a request replaces as a whole."""
    return [model.replace(".", f".{verb}_") for model in models for verb in ("add", "change", "delete")]


def if_given(name: str, *permissions: str) -> Requirement:
    """These permissions are needed only if the request's path or body has this parameter."""

    def needed(request: Request) -> Sequence[str]:
        return permissions if name in _path(request) or name in _body(request) else ()

    return needed


def if_a_step_commands(request: Request) -> Sequence[str]:
    """Whoever writes a rule group with a command step decides when that command is sent, and to which devices."""
    steps = _body(request).get("actions")
    if isinstance(steps, list):
        sends = any(isinstance(step, dict) and step.get("command") is not None for step in steps)
    else:
        sends = Step.objects.filter(group=_path(request).get("id", 0), command__isnull=False).exists()
    return [access.SEND_COMMANDS] if sends else []


# What the rules and steps in a rule group's body need
RULES_AND_STEPS = [
    if_given("rules", *to_write("rules.rule")),
    if_given("actions", *to_write("actions.step")),
    if_a_step_commands,
]


def _path(request: Request) -> dict[str, int]:
    return (request.parser_context or {})["kwargs"]


def _body(request: Request) -> dict[str, object]:
    return request.data if request.method != "GET" and isinstance(request.data, dict) else {}


def needed_for(request: Request) -> list[str]:
    view = (request.parser_context or {})["view"]
    method = "get" if request.method == "HEAD" else str(request.method).lower()
    declared = getattr(view, "staff_permissions", OWN_ROLES_ONLY).get(getattr(view, "action", None) or method, ())
    names: list[str] = []
    for need in declared:
        names.extend([need] if isinstance(need, str) else need(request))
    return names


def apply_staff_permissions(request: Request) -> None:
    """Decide whether the caller acts as staff in this request. `apps.devices.access` then follows that."""
    if not request.user.is_staff:
        return
    user = copy.copy(user_of(request))  # the decision must not outlive the request
    user.acts_as_staff = staff.has_permissions(user, *needed_for(request))
    request.user = user


class IsPerson(BasePermission):
    message = _("An API key has no account, and owns nothing.")

    def has_permission(self, request: Request, view: object) -> bool:
        return request.user.is_authenticated and not user_of(request).is_program


class IsStaff(BasePermission):
    message = _("Only staff with the permission for it may do this.")

    def has_permission(self, request: Request, view: object) -> bool:
        return request.user.is_authenticated and staff.has_unlimited_access(user_of(request))


def refuse_if_visible(user: User, model: type[Model], *keys: object) -> None:
    """Call this before answering that rows do not exist. Staff who can see them on another route get a 403 instead."""
    if user.acts_as_staff is not False or not staff.has_view_permission(user, model):
        return
    if model._default_manager.filter(pk__in=keys).count() == len(keys):
        raise PermissionDenied(_("Your staff permissions let you see this, but not do this."))
