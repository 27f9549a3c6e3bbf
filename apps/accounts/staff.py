"""Beyond their own roles, staff may do only what their Django permissions allow."""

from collections.abc import Iterable

from django.contrib.auth.backends import ModelBackend
from django.db.models import Model
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import SYSTEM_ID, User

GRANT_TO_SELF = _("Only a superuser may give a role to themself.")
LAST_SUPERUSER = _("This is the only superuser. Make someone else one first, or nobody could manage the staff.")


def is_superuser(user: User) -> bool:
    """The system user, which is Qapu itself, counts as a superuser."""
    return user.pk == SYSTEM_ID or (user.is_active and user.is_staff and user.is_superuser)


def leaves_no_superuser(removed: Iterable[User]) -> bool:
    superusers = User.objects.filter(is_active=True, is_staff=True, is_superuser=True).exclude(pk=SYSTEM_ID)
    return superusers.exists() and not superusers.exclude(pk__in=[user.pk for user in removed]).exists()


def has_permissions(user: User, *permissions: str) -> bool:
    """Whether the user is staff with all these permissions. If none is named, only a superuser passes."""
    if is_superuser(user):
        return True
    if not (permissions and user.is_active and user.is_staff):
        return False
    # As in the admin, whoever may change a model may view it.
    return all(user.has_perm(name) or user.has_perm(name.replace(".view_", ".change_")) for name in permissions)


def has_view_permission(user: User, model: type[Model]) -> bool:
    return has_permissions(user, f"{model._meta.app_label}.view_{model._meta.model_name}")


def all_with_view_permission(model: type[Model]) -> set[int]:
    """The ids of all users for whom `has_view_permission` is true, in one query."""
    view, change = (f"{model._meta.app_label}.{verb}_{model._meta.model_name}" for verb in ("view", "change"))
    permitted = ModelBackend().with_perm(view) | ModelBackend().with_perm(change)
    return set(permitted.filter(is_staff=True).values_list("pk", flat=True))


def may(user: User, permission: str) -> bool:
    """Like `has_permissions`, but false in an API request whose route the user may not call as staff."""
    return user.acts_as_staff is not False and has_permissions(user, permission)


def may_view(user: User, model: type[Model]) -> bool:
    """Like `has_view_permission`, but false in an API request whose route the user may not call as staff."""
    return user.acts_as_staff is not False and has_view_permission(user, model)


def has_unlimited_access(user: User, *permissions: str) -> bool:
    """Whether the user has access to other people's data.

    During an API request, the permissions that its route declares decide that. Elsewhere the given permissions do.
    """
    if user.acts_as_staff is None:
        return has_permissions(user, *permissions)
    return user.acts_as_staff


def sees_all(user: User, model: type[Model]) -> bool:
    """Whether the user may read every row of the model, and not only their own."""
    return has_unlimited_access(user) or may_view(user, model)


def may_give_role(giver: User, receiver: User) -> bool:
    """Staff may not give themselves a role, because it would exceed their permissions and outlast them."""
    return giver != receiver or not giver.is_staff or is_superuser(giver)
