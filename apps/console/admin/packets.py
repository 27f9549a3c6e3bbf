"""Packets and their runs. The page of either shows the packet's trace."""

import re
from datetime import timedelta

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext_lazy as _

from apps.console import trace
from apps.core.admin_base import TRACE_ID, TracedAdmin, render_page
from apps.core.admin_forms import DayField
from apps.core.envelope import printable
from apps.devices.models import Device
from apps.observer import replay
from apps.observer.models import PERMANENT_FAILED, PipelineRun
from apps.pipeline import backlog
from apps.pipeline.models import Checkpoint
from apps.telemetry import history, packet_lookup, periods
from apps.telemetry.models import RawPacket

PACKETS_A_PAGE = 100


def find_raw_id(trace_id: str) -> tuple[int | None, str]:
    """Return the id of a trace's packet, if it is still stored, and its device."""
    if checkpoint := Checkpoint.objects.filter(trace_id=trace_id).first():
        return checkpoint.raw_id, checkpoint.device_id
    if not (run := PipelineRun.objects.filter(trace_id=trace_id).first()):
        return None, ""
    if run.stream_id is None:
        return packet_lookup.id_by_trace(run.device_id, trace_id), run.device_id
    return packet_lookup.id_by_stream(run.device_id, run.stream_id), run.device_id


def _redirect_to_packet(raw_id: int, device_id: str) -> HttpResponse:
    return redirect(reverse("admin:telemetry_rawpacket_change", args=[raw_id], query={"device": device_id}))


class PageForm(forms.Form):
    day = DayField(label=_("Up to this day"), required=False)
    before = forms.DateTimeField(required=False)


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
            return queryset.filter(pk=find_raw_id(term.lower())[0] or 0)
        return super().search(queryset, term)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, object] | None = None) -> HttpResponse:
        """This list has only the packets that are not compacted, so it leads to the others."""
        term = request.GET.get("q", "").strip().lower()
        if not self.has_view_permission(request):
            raise PermissionDenied
        if TRACE_ID.fullmatch(term):
            raw_id, device_id = find_raw_id(term)
            if raw_id and not RawPacket.objects.filter(pk=raw_id).exists():
                return _redirect_to_packet(raw_id, device_id)
        elif packet_lookup.are_any_compacted():
            messages.info(request, _("Compacted packets are not in this list. A device's page leads to them."))
        return super().changelist_view(request, extra_context)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.device_view)
        return [path("of/<device_id>/", view, name="telemetry_rawpacket_of_device"), *super().get_urls()]

    def device_view(self, request: HttpRequest, device_id: str) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        device = get_object_or_404(Device, pk=printable(device_id, 64))
        form = PageForm(request.GET)
        if not form.is_valid():
            messages.error(request, _("That is not a date, so the newest packets are shown."))
        day, before = form.cleaned_data.get("day"), form.cleaned_data.get("before")
        before = periods.midnight(day + timedelta(1), device.zone) if day else before
        packets = packet_lookup.newest(device.pk, PACKETS_A_PAGE, min(before or history.END, history.END))
        older = packets[-1].device_time if len(packets) >= PACKETS_A_PAGE else None
        title = _("Packets of %s") % (device.name or device.pk)
        return render_page(request, title, "console/device_packets.html", packets=packets, form=form, older=older)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> RawPacket | None:
        if not re.fullmatch("[0-9]{1,18}", object_id):
            return None
        return packet_lookup.by_id(int(object_id), printable(request.GET.get("device", ""), 64))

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
        return redirect(request.get_full_path())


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
        raw_id, device_id = find_raw_id(self.get_object_or_404(request, object_id).trace_id)
        if request.method == "GET" and raw_id:
            return _redirect_to_packet(raw_id, device_id)
        return super().change_view(request, object_id, **kwargs)

    @admin.action(description=_("Replay failed runs"), permissions=["operate"])
    def replay_failed(self, request: HttpRequest, queryset: QuerySet[PipelineRun]) -> None:
        trace_ids = list(queryset.filter(terminal_status=PERMANENT_FAILED).values_list("trace_id", flat=True))
        _replay(request, backlog.parked().filter(trace_id__in=trace_ids))
