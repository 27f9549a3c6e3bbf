"""The pages of a site."""

from datetime import date, timedelta

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.accounts.admin import AdminRequest
from apps.console import chart_query, cost_page, site_page
from apps.console.admin.overviews import OverviewAdmin
from apps.console.chart_query import Subject
from apps.core.admin_base import render_page
from apps.core.admin_forms import DayField
from apps.devices import sites
from apps.devices.models import Site
from apps.finance import supplies
from apps.finance.supplies import Supply
from apps.telemetry import history
from apps.telemetry.admin_forms import PeriodForm

LONGEST_SEASON_DAYS = 2 * 366


class SeasonForm(PeriodForm):
    first_day = DayField(label=_("First day"))
    last_day = DayField(label=_("Last day"))

    def clean(self) -> None:
        super().clean()
        if not self.errors:
            length = self.cleaned_data["last_day"] - self.cleaned_data["first_day"]
            if length.days >= LONGEST_SEASON_DAYS:
                self.add_error("last_day", _("It must be after the start, by at most two years."))


@admin.register(Site)
class SiteAdmin(OverviewAdmin):
    list_display = ["name", "owner", "project", "province", "district"]
    search_fields = ["name", "owner__username"]
    ordering = ["name"]
    autocomplete_fields = ["province", "district"]
    readonly_once_saved = ["owner"]
    costs_template = "console/site_costs.html"

    def lock(self, row: Site) -> None:
        Site.objects.select_for_update(no_key=True).get(pk=row.pk)

    def save_model(self, request: HttpRequest, obj: Site, *args: object) -> None:
        sites.save(obj)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.show_season)
        return [path("<slug:object_id>/season/", view, name="devices_site_season"), *super().get_urls()]

    def subject_of(self, row: Site) -> Subject:
        return Subject(row.name, row.zone, history.of_site(row))

    def supplies_of(self, row: Site) -> list[Supply]:
        return supplies.of_site(row)

    def show_overview(self, request: AdminRequest, row: Site) -> HttpResponse:
        subject = self.subject_of(row)
        context = site_page.context(row, subject.spans, request.user) | chart_query.controls(subject)
        return render_page(request, row, "console/site.html", row=row, **context)

    def show_season(self, request: AdminRequest, object_id: str) -> HttpResponse:
        site = self.get_viewable(request, object_id, "finance.view_contract", "finance.view_entry")
        year = timezone.localdate(timezone=site.zone).year
        this_year = {"first_day": date(year, 1, 1), "last_day": date(year, 12, 31)}
        form = SeasonForm(request.GET or None, initial=this_year)
        context = {}
        if form.is_valid() or not form.is_bound:
            days = form.cleaned_data if form.is_bound else this_year
            context = cost_page.of_season(site, days["first_day"], days["last_day"] + timedelta(1), request.user)
        return render_page(request, _("Season: %s") % site, "console/season.html", row=site, form=form, **context)
