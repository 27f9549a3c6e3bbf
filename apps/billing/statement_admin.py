"""The pages that draft, issue and download statements."""

from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action

from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.billing.models import Statement, sites_billed_by
from apps.billing.statements import files, issuing
from apps.billing.statements.content import Period
from apps.billing.statements.wording import days, number
from apps.core.admin_base import BaseAdmin, changelist_url, faults_as_messages, render_page
from apps.core.admin_forms import DayField, errors_on_form

INTRO = _(
    "Choose a member's account, or a project with one of its sites, or a project alone for all its members. A site "
    "alone gives a statement of its energy cost. An issued statement can never be changed, so look at the draft first."
)
BUTTONS = [("pdf", _("Draft as PDF")), ("xlsx", _("Draft as xlsx")), ("issue", _("Issue"))]


class IssueForm(forms.ModelForm):
    first_day = DayField(label=_("First day"))
    last_day = DayField(label=_("Last day"))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["language"].required = False
        self.fields["language"].help_text = _("Leave it empty for each member's own.")

    def clean(self) -> None:
        project, account, site = (self.cleaned_data.get(name) for name in ("project", "account", "site"))
        if not (project or account or site) or (account and (site or project not in (None, account.project))):
            raise forms.ValidationError(INTRO)
        if project and site and not sites_billed_by(project.pk).filter(pk=site.pk).exists():
            self.add_error("site", _("This site does not belong to the project."))
        if account:
            self.cleaned_data["project"] = account.project

    def _post_clean(self) -> None:
        """The form only chooses what to issue, and has no statement to validate."""

    @property
    def period(self) -> Period:
        return Period(self.cleaned_data["first_day"], self.cleaned_data["last_day"] + timedelta(1))

    def make(self, by: User | None) -> list[Statement]:
        """Without someone who issues them, they are drafts."""
        subject = {name: self.cleaned_data[name] for name in ("project", "account", "site")}
        what = self.period, self.cleaned_data["language"]
        if subject["account"] or subject["site"]:
            return [issuing.issue(*what, by=by, **subject) if by else issuing.draft(*what, **subject)]
        return (
            issuing.issue_all(subject["project"], *what, by=by) if by else issuing.draft_all(subject["project"], *what)
        )


class StatementAdmin(BaseAdmin):
    can_change = can_delete = False
    add_form = IssueForm
    list_display = ["number", "project", "name", "period", "total", "closing_balance", "create_time"]
    search_fields = ["project__name", "account__user__first_name", "account__user__last_name", "site__name"]
    autocomplete_fields = ["account"]
    ordering = ["-id"]
    actions = ["download_pdfs", "download_workbook"]
    actions_detail = actions_row = ["pdf", "xlsx"]

    def get_fields(self, request: HttpRequest, obj: Statement | None = None) -> list[str]:
        if obj:
            return [*self.list_display, "language", "issued_by"]
        return ["project", "account", "site", "first_day", "last_day", "language"]

    def add_view(self, request: AdminRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = self.get_form(request)(request.POST or None, initial=request.GET.dict())
        if form.is_valid():
            with errors_on_form(form):
                if "issue" not in request.POST:
                    return files.download(form.make(by=None), "xlsx" if "xlsx" in request.POST else "pdf")
                messages.success(request, _("Statements issued: {}.").format(len(form.make(by=request.user))))
                return redirect(changelist_url(Statement))
        return render_page(request, _("Draft or issue statements"), intro=INTRO, form=form, buttons=BUTTONS)

    @admin.display(description=_("Name"))
    def name(self, statement: Statement) -> str:
        return statement.content["name"]

    @admin.display(description=_("Dates"))
    def period(self, statement: Statement) -> str:
        return days(statement.start, statement.end)

    @admin.display(description=_("Total"))
    def total(self, statement: Statement) -> str:
        return f"{number(Decimal(statement.content['total']))} {statement.content['currency']}"

    @admin.display(description=_("Closing balance (debt below zero)"))
    def closing_balance(self, statement: Statement) -> str:
        balance = statement.content["closing_balance"]
        return number(balance and Decimal(balance))

    @action(description="PDF", permissions=["view"])
    def pdf(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self._download(request, [self.get_object_or_404(request, object_id)], "pdf")

    @action(description="xlsx", permissions=["view"])
    def xlsx(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self._download(request, [self.get_object_or_404(request, object_id)], "xlsx")

    @admin.action(description=_("Download as one PDF"), permissions=["view"])
    def download_pdfs(self, request: HttpRequest, queryset: QuerySet) -> HttpResponse:
        return self._download(request, queryset.order_by("id"), "pdf")

    @admin.action(description=_("Download as one xlsx"), permissions=["view"])
    def download_workbook(self, request: HttpRequest, queryset: QuerySet) -> HttpResponse:
        return self._download(request, queryset.order_by("id"), "xlsx")

    def _download(self, request: HttpRequest, statements: Iterable[Statement], extension: str) -> HttpResponse:
        with faults_as_messages(request):
            return files.download(statements, extension)
        return redirect(changelist_url(Statement))
