from datetime import timedelta

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import RecordAdmin, preformatted
from apps.devices.models import SimAssignment
from apps.heartbeat.models import Availability, Connectivity, Rounds


@admin.register(Connectivity)
class ConnectivityAdmin(RecordAdmin):
    list_display = ["subject", "state", "since", "rtt_ms", "answer_time"]
    list_filter = ["state"]
    fields = ["sim", "device", *list_display[1:], "failures", "availability"]
    search_help_text = _("A whole device id or ICCID")

    def search(self, queryset: QuerySet[Connectivity], term: str) -> QuerySet[Connectivity]:
        term = term.upper()
        sims_in_device = SimAssignment.objects.filter(device=term, end_time=None).values("sim")
        return queryset.filter(Q(sim=term) | Q(device=term) | Q(sim__in=sims_in_device))

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, object] | None = None) -> HttpResponse:
        if stalled := Rounds.objects.exclude(problem="").first():
            messages.warning(request, stalled.problem)
        return super().changelist_view(request, extra_context)

    @admin.display(description=_("SIM or device"))
    def subject(self, row: Connectivity) -> str:
        return str(row.sim_id or row.device_id)

    @admin.display(description=_("Availability, last 30 days"))
    def availability(self, row: Connectivity) -> str:
        since = timezone.localdate() - timedelta(days=30)
        days = Availability.objects.filter(sim=row.sim_id or "", day__gt=since).order_by("-day")
        lines = [f"{day.day}  {day.availability_pct:6.2f}%  {day.answered}/{day.pings}" for day in days]
        return preformatted("\n".join(lines))
