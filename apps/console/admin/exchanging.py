"""Import, with a preview, and export, as buttons above a list."""

import base64
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.admin import ModelAdmin
from unfold.decorators import action

from apps.console import exchange
from apps.console.tables import TABLES
from apps.core.admin_base import page

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class UploadForm(forms.Form):
    file = forms.FileField(label=_("CSV or xlsx file"), widget=widgets.UnfoldAdminFileFieldWidget)


class ConfirmForm(forms.Form):
    content = forms.CharField(widget=forms.HiddenInput)  # the file again, so that no server has to remember it

    def clean_content(self) -> bytes:
        with suppress(ValueError):
            return base64.b64decode(self.cleaned_data["content"])
        return b""


class Exchanging(ModelAdmin):
    table: str
    actions_list = ["import_file", "export_xlsx", "export_csv"]

    def has_import_permission(self, request: HttpRequest) -> bool:
        written = [model._meta for model in TABLES[self.table].columns.values()]
        return request.user.has_perms(
            {f"{each.app_label}.{verb}_{each.model_name}" for each in written for verb in ("add", "change")}
        )

    @action(description=_("Import"), url_path="import", permissions=["import"])
    def import_file(self, request: HttpRequest) -> HttpResponse:
        table, is_confirmed = TABLES[self.table], "confirm" in request.POST
        form: Any = (
            ConfirmForm(request.POST) if is_confirmed else UploadForm(request.POST or None, request.FILES or None)
        )
        buttons, outcome = [("preview", _("Preview"))], None
        if form.is_valid():
            content = (
                form.cleaned_data["content"] if is_confirmed else form.cleaned_data["file"].read(exchange.MAX_BYTES + 1)
            )
            outcome, form = exchange.bring_in(table, content, commit=is_confirmed), UploadForm()
            if is_confirmed and not outcome.problems:
                self.message_user(request, _("Rows imported: %s.") % len(outcome.changes), messages.SUCCESS)
                return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
            if outcome.changes and not outcome.problems:
                form = ConfirmForm(initial={"content": base64.b64encode(content).decode()})
                buttons = [("confirm", _("Import these changes"))]
        intro = _("All of a file is imported, or nothing. An empty cell changes nothing. The columns: %s.")
        context = {"form": form, "buttons": buttons, "outcome": outcome, "intro": intro % ", ".join(table.columns)}
        return page(request, "console/import.html", f"{_('Import')}: {self.opts.verbose_name_plural}", **context)

    @action(description=_("Export xlsx"), url_path="export.xlsx", permissions=["view"])
    def export_xlsx(self, request: HttpRequest) -> HttpResponse:
        return self._download("xlsx", XLSX)

    @action(description=_("Export CSV"), url_path="export.csv", permissions=["view"])
    def export_csv(self, request: HttpRequest) -> HttpResponse:
        return self._download("csv", "text/csv; charset=utf-8")

    def _download(self, suffix: str, kind: str) -> HttpResponse:
        headers = {"Content-Disposition": f'attachment; filename="{self.table}.{suffix}"'}
        return HttpResponse(exchange.export(TABLES[self.table], as_xlsx=suffix == "xlsx"), kind, headers=headers)
