from datetime import timedelta

from django.contrib import admin, messages
from django.db.models import CharField, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.formats import localize, number_format
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import RecordAdmin, preformatted
from apps.core.admin_values import in_words
from apps.devices.models import SimAssignment
from apps.heartbeat.models import Availability, Connectivity, Rounds


@admin.register(Connectivity)
class ConnectivityAdmin(RecordAdmin):
    list_display = ["since", "device_link", "state", "sim", "rtt_ms", "answer_time"]
    list_filter = ["state"]
    fields = ["device_link", "sim", "state", "since", "rtt_ms", "answer_time", "failures", "availability"]
    search_help_text = _("A device's name or whole id, or a whole ICCID")

    def device_of_row(self) -> Coalesce:
        holder = SimAssignment.objects.filter(sim=OuterRef("sim"), end_time=None).values("device")
        return Coalesce("device", Subquery(holder), output_field=CharField())

    def search(self, queryset: QuerySet[Connectivity], term: str) -> QuerySet[Connectivity]:
        of_sim = queryset.filter(sim=term)
        return of_sim if of_sim.exists() else super().search(queryset, term)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, object] | None = None) -> HttpResponse:
        if stalled := Rounds.objects.exclude(problem="").first():
            messages.warning(request, in_words(stalled.problem))
        return super().changelist_view(request, extra_context)

    @admin.display(description=_("Availability, last 30 days"))
    def availability(self, row: Connectivity) -> str:
        since = timezone.localdate() - timedelta(days=30)
        days = Availability.objects.filter(sim=row.sim_id or "", day__gt=since).order_by("-day")
        lines = [
            f"{localize(day.day)}  {number_format(day.availability_pct, 2):>6}%  {day.answered}/{day.pings}"
            for day in days
        ]
        return preformatted("\n".join(lines))
