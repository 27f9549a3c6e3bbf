"""The Import and Export buttons above a list."""

import base64
from contextlib import suppress
from functools import partial

from django import forms
from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.html import format_html
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.decorators import action

from apps.console.table_import import TableImport
from apps.console.table_reader import MAX_BYTES
from apps.console.tables import Table
from apps.core.admin_base import BaseAdmin, changelist_url, render_page
from apps.spreadsheets.sheets import XLSX_TYPE

CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "xlsx": XLSX_TYPE}


class UploadForm(forms.Form):
    file = forms.FileField(label=_("CSV or xlsx file"), widget=widgets.UnfoldAdminFileFieldWidget)

    def read(self) -> bytes:
        return self.cleaned_data["file"].read(MAX_BYTES + 1)


class ConfirmForm(forms.Form):
    """Posts the previewed file again, so that no server has to keep it."""

    content = forms.CharField(widget=forms.HiddenInput)

    def read(self) -> bytes:
        with suppress(ValueError):
            return base64.b64decode(self.cleaned_data["content"])
        return b""


def _may_write(request: HttpRequest, model: type[Model]) -> bool:
    app, name = model._meta.app_label, model._meta.model_name
    return request.user.has_perms([f"{app}.add_{name}", f"{app}.change_{name}"])


class ImportExportAdmin(BaseAdmin):
    table: Table
    actions_list = ["import_file", "export_xlsx", "export_csv"]

    def has_import_permission(self, request: HttpRequest) -> bool:
        return all(_may_write(request, model) for model in self.table.columns.values())

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, object] | None = None) -> HttpResponse:
        """Adds the list's search and filters to the links of the export buttons."""
        response = super().changelist_view(request, extra_context)
        if request.GET and isinstance(response, TemplateResponse) and response.context_data:
            for button in response.context_data.get("actions_list", []):
                if "/export." in button["path"]:
                    button["path"] += f"?{request.GET.urlencode()}"
        return response

    @action(description=_("Import"), url_path="import", permissions=["import"])
    def import_file(self, request: HttpRequest) -> HttpResponse:
        is_confirmed = "confirm" in request.POST
        form = ConfirmForm(request.POST) if is_confirmed else UploadForm(request.POST or None, request.FILES or None)
        buttons = [("preview", _("Preview"))]
        summary = None
        if form.is_valid():
            content = form.read()
            summary = TableImport(self.table, partial(_may_write, request)).run(content, commit=is_confirmed)
            if summary.problems or not (is_confirmed or summary.changes):
                form = UploadForm()
            elif is_confirmed:
                messages.success(request, _("Rows imported: %s.") % len(summary.changes))
                return redirect(changelist_url(self.model))
            else:
                form = ConfirmForm(initial={"content": base64.b64encode(content).decode()})
                buttons = [("confirm", _("Import these changes"))]
        text = _("A file is imported completely or not at all. An empty cell changes nothing. The columns are:")
        intro = format_html("{} <code>{}</code>", text, ", ".join(self.table.fields))
        title = _("Import: %s") % self.opts.verbose_name_plural
        context = {"form": form, "buttons": buttons, "summary": summary, "intro": intro}
        return render_page(request, title, "console/import.html", **context)

    @action(description=_("Export xlsx"), url_path="export.xlsx", permissions=["view"])
    def export_xlsx(self, request: HttpRequest) -> HttpResponse:
        return self._export(request, "xlsx")

    @action(description=_("Export CSV"), url_path="export.csv", permissions=["view"])
    def export_csv(self, request: HttpRequest) -> HttpResponse:
        return self._export(request, "csv")

    def _export(self, request: HttpRequest, file_type: str) -> HttpResponse:
        try:
            queryset = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise BadRequest("The list has no such filter.") from None
        content = self.table.export(queryset, file_type, str(get_language()))
        headers = {"Content-Disposition": f'attachment; filename="{self.table.name}.{file_type}"'}
        return HttpResponse(content, CONTENT_TYPES[file_type], headers=headers)
