"""Members' accounts and their balances, and who may see them."""

from collections.abc import Collection
from decimal import Decimal
from typing import TypeVar

from django.db.models import DecimalField, Model, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from apps.accounts.models import Project, User
from apps.accounts.projects import projects_of
from apps.billing.models import Account, Charge, Payment
from apps.devices.field_errors import field_error

M = TypeVar("M", bound=Model)
ZERO = Decimal("0.00")


def open_all(keys: Collection[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """Return the account's id for each project and user, and open those that are missing."""
    rows = Account.objects.filter(project__in={key[0] for key in keys}, user__in={key[1] for key in keys})
    found = {(row.project_id, row.user_id): row.pk for row in rows}
    for project_id, user_id in sorted(set(keys) - found.keys()):
        found[project_id, user_id] = Account.objects.get_or_create(project_id=project_id, user_id=user_id)[0].pk
    return {key: found[key] for key in keys}


def find(project: Project, user: User) -> Account:
    """Return a person's account. Whoever has a role in the project gets one, and others must have one already."""
    if not user.is_program and project.members.filter(user=user).exists():
        return Account.objects.get_or_create(project=project, user=user)[0]
    if account := project.accounts.filter(user=user).first():
        return account
    raise field_error(
        "user", _("This person is no member of the project, and has no account in it."), code="no_account"
    )


def projects_of_holder(user: User) -> QuerySet[Project]:
    """The person's projects, and those in which they have left an account."""
    return Project.objects.filter(Q(pk__in=projects_of(user)) | Q(pk__in=user.billing_accounts.values("project")))


def visible(user: User, rows: QuerySet[M], project: Project, holder: str = "account__user") -> QuerySet[M]:
    """Of a project's rows, its admins see all, and anyone else those of their own account."""
    if projects_of(user, to_manage=True).filter(pk=project.pk).exists():
        return rows
    return rows.filter(**{holder: user})


def with_balances(accounts: QuerySet[Account]) -> QuerySet:
    """Add `paid`, `charged`, `balance`, which is below zero for a debt, and the `unpriced_hours` that it lacks."""
    paid, charged = _sum(Payment.objects.all(), "amount"), _sum(Charge.objects.all(), "amount")
    unpriced = _sum(Charge.objects.filter(quantity=None), "hours")
    return accounts.annotate(paid=paid, charged=charged, balance=paid - charged, unpriced_hours=unpriced)


def _sum(rows: QuerySet, column: str) -> Coalesce:
    total = rows.filter(account=OuterRef("pk")).values("account").annotate(total=Sum(column)).values("total")
    return Coalesce(Subquery(total), ZERO, output_field=DecimalField())
