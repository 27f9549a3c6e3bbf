from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from apps.accounts.admin import AdminRequest
from apps.core.admin_base import FixedChoicesFilter, RecordAdmin, faults_as_messages, link, render_page
from apps.devices.models import Sim
from apps.ingest import advice, refusals, sim_changes
from apps.ingest.models import RefusedPacket


class SimChangeFilter(FixedChoicesFilter):
    title = _("Change of SIM")
    parameter_name = "sim_change"
    labels = {"waiting": _("Awaiting confirmation")}

    def queryset(self, request: HttpRequest, queryset: QuerySet[RefusedPacket]) -> QuerySet[RefusedPacket]:
        return queryset.filter(pk__in=sim_changes.waiting()) if self.value() else queryset


class StateFilter(FixedChoicesFilter):
    title = _("State")
    parameter_name = "state"
    labels = {"unresolved": _("Still being refused")}

    def queryset(self, request: HttpRequest, queryset: QuerySet[RefusedPacket]) -> QuerySet[RefusedPacket]:
        return queryset.filter(pk__in=refusals.unresolved(timezone.now()).values("pk")) if self.value() else queryset


@admin.register(RefusedPacket)
class RefusedPacketAdmin(RecordAdmin):
    list_display = ["create_time", "device_link", "address"]
    list_filter = [StateFilter, "error_code", SimChangeFilter]
    exclude = ["sender_device_id", "known_by"]  # The packet's page says these in a sentence.

    def device_of_row(self) -> Coalesce:
        return Coalesce("device_id", "sender_device_id")

    def get_queryset(self, request: HttpRequest) -> QuerySet[RefusedPacket]:
        return advice.with_names(super().get_queryset(request))

    def get_list_display(self, request: AdminRequest) -> list[object]:  # type: ignore[override]
        @admin.display(description=_("What to do"))
        def what_to_do(packet: RefusedPacket) -> str:
            title, text, step = advice.for_user(packet, request.user)
            next_step = link(step.url, step.label) if step else ""
            return format_html(
                '<div class="whitespace-normal"><strong>{}.</strong> {} {}</div>', title, text, next_step
            )

        return [*super().get_list_display(request), what_to_do]

    def change_view(self, request: AdminRequest, object_id: str, **kwargs: object) -> HttpResponse:
        if request.method == "POST" or not self.has_view_permission(request):
            raise PermissionDenied
        packet = self.get_object_or_404(request, object_id)
        text = bytes(packet.body).decode(errors="replace")
        context = {"packet": packet, "advice": advice.for_user(packet, request.user), "text": text}
        return render_page(request, _("A refused packet"), "ingest/refused_packet.html", **context)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.confirm_sim)
        return [path("<int:pk>/confirm-sim/", view, name="ingest_refusedpacket_confirm_sim"), *super().get_urls()]

    def confirm_sim(self, request: AdminRequest, pk: int) -> HttpResponse:
        if not (self.has_view_permission(request) and request.user.has_perm("devices.change_sim")):
            raise PermissionDenied
        packet = get_object_or_404(sim_changes.packets(), pk=pk)
        if request.method != "POST":
            return self._confirmation_page(request, packet)
        with faults_as_messages(request):
            sim_changes.confirm(packet, request.user, is_static="dynamic" not in request.POST)
            messages.success(request, _("The change of SIM is confirmed."))
        return redirect("admin:ingest_refusedpacket_changelist")

    def _confirmation_page(self, request: HttpRequest, packet: RefusedPacket) -> HttpResponse:
        intro = _(
            "A modem at %(address)s says that it is device %(device)s, with SIM %(iccid)s. Confirm this only if you"
            " know that the SIM was changed: the device's starts and stops will go to that address."
        ) % {"address": packet.address, "device": packet.device_id, "iccid": packet.new_iccid}
        buttons = [("static", _("Confirm, with this static address"))]
        if not Sim.objects.filter(pk=packet.new_iccid, static_ip=packet.address).exists():
            buttons.append(("dynamic", _("Confirm, without a static address")))
        return render_page(request, _("Change of SIM"), intro=intro, buttons=buttons)
