"""Drafts statements, and issues them under gapless numbers.

Each statement is compared with the one of its account or site that reaches furthest. So the months' balances chain, a
season's statement takes its place in that chain, and one for a period that lies further back leaves the chain alone.
"""

from collections.abc import Iterator
from itertools import islice

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from apps.accounts.models import Project, User
from apps.billing import models
from apps.billing.models import Account, Statement
from apps.billing.statements import energy, water
from apps.billing.statements.content import Period, Stated
from apps.core.envelope import Conflict, Fault
from apps.devices.field_errors import field_error
from apps.devices.models import Placement, Site
from apps.irrigation.models import Outdated
from apps.telemetry import periods

MAX_DAYS = 366
MAX_STATEMENTS = 500  # in one request or file
MAX_NAMED_DEVICES = 10  # in a refusal


def draft(
    period: Period,
    language: str | None = None,
    *,
    project: Project | None = None,
    account: Account | None = None,
    site: Site | None = None,
) -> Statement:
    """Return an unsaved statement without a number. Give a project with an account or a site, or a site alone."""
    _check_period(period)
    reader = account.user if account else site.owner if site and not project else None
    statement = Statement(project=project, account=account, site=site, start=period.start, end=period.end)
    statement.language = language or (reader.language if reader else settings.QAPU_LANGUAGE)
    statement.create_time = timezone.now()

    earlier = Statement.objects.filter(project=project, account=account, site=site)
    previous = earlier.defer("content").order_by("end", "number").last()
    before = msgspec.convert(previous.stated, Stated) if previous else None
    with translation.override(statement.language):
        content, stated = (water if project else energy).work_out(statement, before)
    if previous and previous.end <= period.start:
        content.follows = previous.number
    overlapping = earlier.filter(start__lt=period.end, end__gt=period.start)
    content.repeats = sorted(overlapping.values_list("number", flat=True))
    content.add_up()
    statement.content, statement.stated = msgspec.to_builtins(content), msgspec.to_builtins(stated)
    return statement


def _check_period(period: Period) -> None:
    if not 0 < (period.end - period.start).days <= MAX_DAYS:
        message = _("It is not included, and must be from 1 to {} days after the start.").format(MAX_DAYS)
        raise field_error("end", message, code="out_of_range")


def draft_all(project: Project, period: Period, language: str | None = None) -> list[Statement]:
    if project.accounts.count() > MAX_STATEMENTS:
        message = _("The project has over {} accounts. Ask for one member's draft at a time.").format(MAX_STATEMENTS)
        raise Fault("TOO_MANY", message)
    return list(_drafts(project, project.accounts.all(), period, language))


def _drafts(project: Project, accounts: QuerySet[Account], period: Period, language: str | None) -> Iterator[Statement]:
    """Accounts with nothing to show and nothing owed are left out."""
    _check_period(period)
    for account in accounts.select_related("user").order_by("user__first_name", "user__last_name", "pk"):
        statement = draft(period, language, project=project, account=account)
        content = statement.content
        has_lines = any(content[name] for name in ("irrigations", "corrections", "revisions", "payments"))
        if has_lines or content["closing_balance"] != "0.00":
            yield statement


@transaction.atomic
def issue(
    period: Period,
    language: str | None = None,
    *,
    by: User,
    project: Project | None = None,
    account: Account | None = None,
    site: Site | None = None,
) -> Statement:
    series = _lock_series(period, project, site)
    if same := series.filter(account=account, site=site, start=period.start, end=period.end).first():
        message = _("Statement {} is for this period. What has changed since shows on the next one.")
        raise Conflict("ALREADY_ISSUED", message.format(same.number), details={"id": same.pk})
    return _save([draft(period, language, project=project, account=account, site=site)], series, by)[0]


@transaction.atomic
def issue_all(project: Project, period: Period, language: str | None = None, *, by: User) -> list[Statement]:
    """Issue up to `MAX_STATEMENTS`, for the accounts that have none for this period. The next call goes on."""
    series = _lock_series(period, project, None)
    waiting = project.accounts.exclude(
        Exists(series.filter(account=OuterRef("pk"), start=period.start, end=period.end))
    )
    return _save(list(islice(_drafts(project, waiting, period, language), MAX_STATEMENTS)), series, by)


def _lock_series(period: Period, project: Project | None, site: Site | None) -> QuerySet[Statement]:
    """Return the statements that share their numbers with the new ones, once nobody else can add to them."""
    _check_period(period)
    if period.end > timezone.localdate():
        raise Conflict("PERIOD_NOT_OVER", _("The period is not over yet. Until then, there is only a draft."))
    if project:
        models.lock(project.pk)
        sites, series = models.sites_billed_by(project.pk), Statement.objects.filter(project=project)
    else:
        assert site
        models.lock(-site.pk)  # No project has this number.
        sites, series = Site.objects.filter(pk=site.pk), Statement.objects.filter(project=None, site=site)
    device_ids = Placement.objects.filter(site__in=sites).values("device")
    end = periods.midnight(period.end, timezone.get_default_timezone())
    _check_up_to_date(Outdated.objects.filter(device__in=device_ids, since__lt=end))
    return series


def _check_up_to_date(outdated: QuerySet[Outdated]) -> None:
    device_ids = outdated.values_list("device_id", flat=True).order_by("device_id").distinct()
    if failing := list(device_ids.exclude(failed_time=None)[:MAX_NAMED_DEVICES]):
        message = _("Qapu cannot work out the irrigations of {}. Its operator has been alerted.")
        raise Conflict("UPDATE_FAILED", message.format(", ".join(failing)), details={"devices": failing})
    if waiting := list(device_ids[:MAX_NAMED_DEVICES]):
        message = _("Qapu is still working in a recent change of prices or readings for {}. Try again shortly.")
        details: dict[str, object] = {"devices": waiting}
        raise Conflict("STILL_UPDATING", message.format(", ".join(waiting)), retryable=True, details=details)


def _save(drafts: list[Statement], series: QuerySet[Statement], by: User) -> list[Statement]:
    last = series.aggregate(last=Max("number"))["last"] or 0
    for number, statement in enumerate(drafts, last + 1):
        statement.number, statement.issued_by = number, by
    return Statement.objects.bulk_create(drafts)
