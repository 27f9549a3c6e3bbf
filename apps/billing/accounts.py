"""Members' accounts and their balances, and who may see them."""

from collections.abc import Collection
from decimal import Decimal

from django.db.models import DecimalField, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from apps.accounts.models import Project, User
from apps.accounts.projects import projects_of
from apps.billing.models import Account, Charge, Payment

ZERO = Decimal("0.00")


def open_all(keys: Collection[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """Return the account's id for each project and user, and open those that are missing."""
    rows = Account.objects.filter(project__in={key[0] for key in keys}, user__in={key[1] for key in keys})
    found = {(row.project_id, row.user_id): row.pk for row in rows}
    for project_id, user_id in sorted(set(keys) - found.keys()):
        found[project_id, user_id] = Account.objects.get_or_create(project_id=project_id, user_id=user_id)[0].pk
    return {key: found[key] for key in keys}


def managed_by(user: User) -> QuerySet[Project]:
    return projects_of(user, to_manage=True)


def visible_to(user: User) -> QuerySet[Account]:
    return Account.objects.filter(Q(user=user) | Q(project__in=managed_by(user)))


def with_balances(accounts: QuerySet[Account]) -> QuerySet[Account]:
    """Add `paid`, `charged`, `balance`, which is below zero for a debt, and the `unpriced_hours` that it lacks."""
    paid, charged = _sum(Payment.objects.all(), "amount"), _sum(Charge.objects.all(), "amount")
    unpriced = _sum(Charge.objects.filter(quantity=None), "hours")
    return accounts.annotate(paid=paid, charged=charged, balance=paid - charged, unpriced_hours=unpriced)


def _sum(rows: QuerySet, column: str) -> Coalesce:
    total = rows.filter(account=OuterRef("pk")).values("account").annotate(total=Sum(column)).values("total")
    return Coalesce(Subquery(total), ZERO, output_field=DecimalField())
