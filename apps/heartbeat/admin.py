from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import RecordAdmin, as_block
from apps.heartbeat.models import Availability, Connectivity, Rounds


@admin.register(Connectivity)
class ConnectivityAdmin(RecordAdmin):
    list_display = ["subject", "state", "since", "rtt_ms", "answer_time"]
    list_filter = ["state"]
    fields = ["sim", "device", *list_display[1:], "failures", "availability"]
    search_help_text = _("A whole device id or ICCID")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, term: str) -> tuple[QuerySet, bool]:
        term = term.strip().upper()
        holds = Q(sim__simassignment__device=term, sim__simassignment__end_time=None)
        return queryset.filter(Q(sim=term) | Q(device=term) | holds) if term else queryset, bool(term)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if stalled := Rounds.objects.exclude(problem="").first():
            self.message_user(request, stalled.problem, messages.WARNING)
        return super().changelist_view(request, extra_context)

    @admin.display(description=_("SIM or device"))
    def subject(self, row: Connectivity) -> str:
        return str(row.sim_id or row.device_id)

    @admin.display(description=_("Availability, last 30 days"))
    def availability(self, row: Connectivity) -> str:
        days = Availability.objects.filter(sim=row.sim_id or "", day__gt=timezone.localdate() - timedelta(30))
        return as_block(
            "\n".join(f"{d.day}  {d.availability_pct:6.2f}%  {d.answered}/{d.pings}" for d in days.order_by("-day"))
        )
