"""A project's members and its API keys. A key is a member too, so one access check serves both."""

import secrets

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from knox.models import AuthToken

from apps.accounts import staff
from apps.accounts.models import Membership, Project, User
from apps.core.envelope import Conflict


def projects_of(user: User, *, to_manage: bool = False) -> QuerySet[Project]:
    if staff.has_unlimited_access(user, "accounts.change_project" if to_manage else "accounts.view_project"):
        return Project.objects.all()
    memberships = Membership.objects.filter(user=user, user__is_active=True)
    if to_manage:
        memberships = memberships.filter(role=Membership.Role.ADMIN)
    return Project.objects.filter(pk__in=memberships.values("project"))


def add_member(project: Project, user: User, role: str) -> Membership:
    membership, is_new = Membership.objects.get_or_create(project=project, user=user, defaults={"role": role})
    if not is_new:
        raise Conflict("ALREADY_MEMBER", _("This user is a member already."))
    return membership


@transaction.atomic
def add_key(project: Project, name: str, role: str) -> tuple[Membership, str]:
    """Return the new key's membership and its token. Only a hash of the token is stored."""
    program = User.objects.create_user(f"(key {secrets.token_hex(6)})", first_name=name, is_program=True)
    return add_member(project, program, role), AuthToken.objects.create(program, expiry=None)[1]
