from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext_lazy as _

from apps.accounts.admin import AdminRequest
from apps.core.admin_base import FixedChoicesFilter, RecordAdmin, faults_as_messages, link, preformatted, render_page
from apps.devices.models import Sim
from apps.ingest import sim_changes
from apps.ingest.models import RefusedPacket


class SimChangeFilter(FixedChoicesFilter):
    title = _("Change of SIM")
    parameter_name = "sim_change"
    labels = {"waiting": _("Awaiting confirmation")}

    def queryset(self, request: HttpRequest, queryset: QuerySet[RefusedPacket]) -> QuerySet[RefusedPacket]:
        return queryset.filter(pk__in=sim_changes.waiting()) if self.value() else queryset


@admin.register(RefusedPacket)
class RefusedPacketAdmin(RecordAdmin):
    list_display = ["create_time", "device_id", "address", "error_code", "message", "sim_change"]
    list_filter = ["error_code", SimChangeFilter]
    fields = [*list_display, "text"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.confirm_sim)
        return [path("<int:pk>/confirm-sim/", view, name="ingest_refusedpacket_confirm_sim"), *super().get_urls()]

    @admin.display(description=_("Bytes"))
    def text(self, packet: RefusedPacket) -> str:
        return preformatted(bytes(packet.body).decode(errors="replace"))

    @admin.display(description=_("Change of SIM"))
    def sim_change(self, packet: RefusedPacket) -> str | None:
        if not packet.new_iccid:
            return None
        url = reverse("admin:ingest_refusedpacket_confirm_sim", args=[packet.pk])
        return link(url, _("Confirm SIM %s") % packet.new_iccid)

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
