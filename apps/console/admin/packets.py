"""Packets and their runs. The page of either shows the packet's trace."""

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from apps.console import trace
from apps.core.admin_base import TRACE_ID, TracedAdmin, render_page
from apps.observer import replay
from apps.observer.models import PERMANENT_FAILED, PipelineRun
from apps.pipeline import backlog
from apps.pipeline.models import Checkpoint
from apps.telemetry.models import RawPacket, Stream


def find_raw_id(trace_id: str) -> int | None:
    if checkpoint := Checkpoint.objects.filter(trace_id=trace_id).first():
        return checkpoint.raw_id
    if not (run := PipelineRun.objects.filter(trace_id=trace_id).first()):
        return None
    if run.stream_id is None:
        return RawPacket.objects.filter(device=run.device_id, trace_id=trace_id).values_list("pk", flat=True).first()
    return Stream.objects.filter(pk=run.stream_id).values_list("raw_id", flat=True).first()


def _replay(request: HttpRequest, packets: QuerySet[Checkpoint]) -> None:
    count = replay.resume(packets, by=request.user.get_username())
    messages.info(request, _("Packets queued again: %s.") % count)


@admin.register(RawPacket)
class RawPacketAdmin(TracedAdmin):
    list_display = ["device_time", "device_link", "create_time", "address", "has_good_clock"]
    ordering_by_parameter = {"q": "-device_time"}

    @admin.display(description=_("Clock"), boolean=True)
    def has_good_clock(self, packet: RawPacket) -> bool:
        return not packet.clock_flagged

    def search(self, queryset: QuerySet[RawPacket], term: str) -> QuerySet[RawPacket]:
        if TRACE_ID.fullmatch(term):
            return queryset.filter(pk=find_raw_id(term.lower()) or 0)
        return super().search(queryset, term)

    def change_view(self, request: HttpRequest, object_id: str, **kwargs: object) -> HttpResponse:
        if request.method == "POST":
            return self._replay_one(request, object_id)
        if not self.has_view_permission(request):
            raise PermissionDenied
        packet = self.get_object_or_404(request, object_id)
        return render_page(request, _("Packet %s") % packet.pk, "console/trace.html", **trace.context(packet))

    def _replay_one(self, request: HttpRequest, object_id: str) -> HttpResponse:
        if "replay" not in request.POST or not request.user.has_perm("observer.change_pipelinerun"):
            raise PermissionDenied
        _replay(request, backlog.parked().filter(raw_id=self.get_object_or_404(request, object_id).pk))
        return redirect(request.path)


@admin.register(PipelineRun)
class PipelineRunAdmin(TracedAdmin):
    list_display = ["completed_at", "device_link", "terminal_status", "stage", "end_to_end_ms", "retry_total"]
    list_filter = ["terminal_status"]
    ordering_by_parameter = {"q": "-completed_at", "terminal_status__exact": "-completed_at"}
    actions = ["replay_failed"]

    @admin.display(description=_("failed stage"))
    def stage(self, run: PipelineRun) -> object:
        return trace.STAGE_LABELS.get(run.failed_stage or "", run.failed_stage)

    def change_view(self, request: HttpRequest, object_id: str, **kwargs: object) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if request.method == "GET" and (raw_id := find_raw_id(self.get_object_or_404(request, object_id).trace_id)):
            return redirect("admin:telemetry_rawpacket_change", raw_id)
        return super().change_view(request, object_id, **kwargs)

    @admin.action(description=_("Replay failed runs"), permissions=["operate"])
    def replay_failed(self, request: HttpRequest, queryset: QuerySet[PipelineRun]) -> None:
        trace_ids = list(queryset.filter(terminal_status=PERMANENT_FAILED).values_list("trace_id", flat=True))
        _replay(request, backlog.parked().filter(trace_id__in=trace_ids))
