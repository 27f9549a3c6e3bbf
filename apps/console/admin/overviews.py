"""What the pages of a device and of a site share: an overview in place of the form, charts, and a month's costs."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.console import chart_data, chart_query, cost_page
from apps.console.chart_query import Subject
from apps.core.admin_base import LockingAdmin, render_page
from apps.core.admin_forms import DayField
from apps.finance.supplies import Supply


class MonthForm(forms.Form):
    month = DayField()


class OverviewAdmin(LockingAdmin):
    """A link to a row opens its overview. Django's form is at `edit/`."""

    costs_template: str

    def show_overview(self, request: AdminRequest, row: Any) -> HttpResponse:
        raise NotImplementedError

    def subject_of(self, row: Any) -> Subject:
        raise NotImplementedError

    def supplies_of(self, row: Any) -> Sequence[Supply]:
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        name = f"{self.opts.app_label}_{self.opts.model_name}"
        return [
            path("<slug:object_id>/edit/", view(super().change_view), name=f"{name}_edit"),
            path("<slug:object_id>/chart.json", view(self.send_chart), name=f"{name}_chart"),
            path("<slug:object_id>/chart.csv", view(self.download_chart), name=f"{name}_chart_csv"),
            path("<slug:object_id>/costs/", view(self.show_costs), name=f"{name}_costs"),
            *super().get_urls(),
        ]

    def get_viewable(self, request: AdminRequest, object_id: str, *permissions: str) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if permissions and not staff.has_permissions(request.user, *permissions):
            raise PermissionDenied
        return self.get_object_or_404(request, object_id)

    def overview_url(self, row: Model, query: QueryDict | None = None) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", args=[row.pk], query=query)

    def change_view(self, request: AdminRequest, object_id: str, **kwargs: object) -> HttpResponse:
        if request.method == "POST" or "_popup" in request.GET:
            return super().change_view(request, object_id, **kwargs)
        return self.show_overview(request, self.get_viewable(request, object_id))

    def response_post_save_change(self, request: HttpRequest, obj: Model) -> HttpResponse:
        return redirect(self.overview_url(obj))

    response_post_save_add = response_post_save_change

    def send_chart(self, request: AdminRequest, object_id: str) -> HttpResponse:
        subject = self.subject_of(self.get_viewable(request, object_id, "devices.view_device"))
        try:
            choice = chart_query.read(subject, request.GET)
        except forms.ValidationError as error:
            return JsonResponse({"code": "VALIDATION_ERROR", "message": error.messages[0]}, status=400)
        return JsonResponse(chart_data.describe(subject, choice, request.user))

    def download_chart(self, request: AdminRequest, object_id: str) -> HttpResponse:
        row = self.get_viewable(request, object_id, "devices.view_device")
        subject = self.subject_of(row)
        try:
            choice = chart_query.read(subject, request.GET)
            content = chart_data.as_csv(subject, choice)
        except forms.ValidationError as error:
            messages.error(request, error.messages[0])
            return redirect(self.overview_url(row, request.GET))
        name = f"{slugify(subject.name, allow_unicode=True)}-{choice.start.astimezone(subject.zone):%Y-%m-%d}.csv"
        headers = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(content, content_type="text/csv; charset=utf-8", headers=headers)

    def show_costs(self, request: AdminRequest, object_id: str) -> HttpResponse:
        row = self.get_viewable(request, object_id, "finance.view_contract")
        form = MonthForm(request.GET)
        day = form.cleaned_data["month"] if form.is_valid() else None
        context = cost_page.of_month(self.supplies_of(row), row.zone, day, request.user)
        return render_page(request, _("Costs: %s") % row, self.costs_template, row=row, **context)
