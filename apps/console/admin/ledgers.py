from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.decorators import action

from apps.accounts.admin import AdminRequest
from apps.accounts.models import Language
from apps.core.admin_base import RecordAdmin, render_page
from apps.core.admin_fields import FloatField
from apps.core.admin_forms import DayField, errors_on_form
from apps.ledger import pairs, supply, verifying
from apps.ledger.models import Head
from apps.pipeline import backlog
from apps.telemetry.admin_forms import PeriodForm


class EvidenceForm(PeriodForm):
    first_day = DayField(label=_("First day"), required=False, help_text=_("Leave it empty for the last four weeks."))
    nominal = FloatField(label=_("Nominal voltage"), min_value=50, max_value=1000)
    language = forms.ChoiceField(label=_("Language"), choices=Language.choices, widget=widgets.UnfoldAdminSelectWidget)


@admin.register(Head)
class HeadAdmin(RecordAdmin):
    list_display = ["device_link", "sequence", "update_time", "key"]
    fields = ["device", "sequence", "last_hash", "key", "update_time"]
    ordering = ["device_id"]
    actions_detail = actions_row = ["verify", "voltage_evidence"]

    @admin.display(description=_("Ledger hash"))
    def last_hash(self, head: Head) -> str:
        return bytes(head.hash).hex()

    @action(description=_("Verify"), permissions=["view"])
    def verify(self, request: HttpRequest, object_id: str) -> HttpResponse:
        verdict = verifying.verify(self.get_object_or_404(request, object_id).pk, backlog.unfinished_streams)
        if verdict.valid:
            messages.success(request, _("The ledger is valid. Entries: %s.") % verdict.entries)
        else:
            messages.error(request, _("The ledger is not valid. %s") % verdict.problem)
        return redirect("admin:ledger_head_change", object_id)

    @action(description=_("Voltage evidence"), url_path="evidence", permissions=["view"])
    def voltage_evidence(self, request: AdminRequest, object_id: str) -> HttpResponse:
        device = self.get_object_or_404(request, object_id).device
        form = EvidenceForm(request.GET or None, initial={"nominal": supply.NOMINAL, "language": get_language()})
        if form.is_valid():
            start, end = form.bounds(device.zone)
            nominal = form.cleaned_data["nominal"]
            order = pairs.Order(device, request.user, start, end, nominal, backlog.unfinished_streams)
            with errors_on_form(form):
                if "file" in request.GET:
                    return pairs.file(order)
                return pairs.page(order, form.cleaned_data["language"], request)
        buttons = [("report", _("Open the report")), ("file", _("Download the signed file"))]
        return render_page(request, _("Voltage evidence: %s") % device, form=form, buttons=buttons, method="get")
