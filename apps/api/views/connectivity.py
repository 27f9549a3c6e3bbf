from datetime import timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django_filters import ChoiceFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, pagination, permissions, ranges
from apps.api.lookups import find_device
from apps.devices.models import Sim
from apps.heartbeat import connectivity
from apps.heartbeat.models import Availability, Connectivity, Heartbeat
from apps.ingest import sim_changes
from apps.ingest.models import RefusedPacket


class ConnectivitySerializer(serializers.ModelSerializer):
    since = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Connectivity
        fields = ["state", "since", "rtt_ms", "answer_time"]


class ConnectivityView(base.View):
    staff_permissions = {"get": [permissions.VIEW_DEVICE]}

    @extend_schema(summary="Whether a device can be reached, by ping or MQTT", responses=ConnectivitySerializer)
    def get(self, request: Request, device_id: str) -> Response:
        found = connectivity.of_device(find_device(request, device_id))
        return Response(ConnectivitySerializer(found or Connectivity(state=Connectivity.State.UNKNOWN)).data)


class SimSerializer(serializers.ModelSerializer):
    connectivity = ConnectivitySerializer(read_only=True, allow_null=True)

    class Meta:
        model = Sim
        fields = ["iccid", "static_ip", "status", "connectivity"]

    def validate_iccid(self, iccid: str) -> str:
        if self.instance and self.instance.pk != iccid:
            raise serializers.ValidationError(_("A SIM's ICCID cannot be changed."), "read_only")
        return iccid


class SimFilter(FilterSet):
    state = ChoiceFilter("connectivity__state", choices=Connectivity.State.choices)


class DaySerializer(serializers.ModelSerializer):
    availability_pct = serializers.FloatField()

    class Meta:
        model = Availability
        fields = ["day", "pings", "answered", "availability_pct"]


class PingSerializer(serializers.Serializer):
    time = serializers.DateTimeField()
    rtt_ms = serializers.FloatField(allow_null=True, help_text="Null if no answer came.")


@base.summarise("the SIMs (staff)")
class SimViewSet(mixins.CreateModelMixin, mixins.UpdateModelMixin, base.StaffViewSet):
    staff_permissions = permissions.for_model(
        "devices.sim",
        list=["devices.view_sim", "heartbeat.view_connectivity"],
        availability=["heartbeat.view_availability"],
        heartbeats=["heartbeat.view_heartbeat"],
    )
    queryset = Sim.objects.select_related("connectivity")
    serializer_class = SimSerializer
    filterset_class = SimFilter
    lookup_field = "iccid"
    lookup_value_converter = "str"

    @extend_schema(
        summary="A SIM's availability on each day, by default of the last 30 (staff)",
        parameters=[ranges.RangeQuery],
        responses=pagination.page_of(DaySerializer),
    )
    @action(detail=True)
    def availability(self, request: Request, iccid: str) -> Response:
        zone = ZoneInfo(settings.QAPU_TIME_ZONE)
        query = self.read_query(ranges.RangeQuery, zone=zone)
        end = query["end"] or timezone.now() + timedelta(days=1)
        start = query["start"] or end - timedelta(days=30)
        days = Availability.objects.filter(
            sim=self.get_object(), day__gte=timezone.localdate(start, zone), day__lt=timezone.localdate(end, zone)
        )
        return pagination.page(request, DaySerializer(days.order_by("day"), many=True).data)

    @extend_schema(
        summary="A SIM's pings (staff)", parameters=[ranges.TimelineQuery], responses=pagination.page_of(PingSerializer)
    )
    @action(detail=True)
    def heartbeats(self, request: Request, iccid: str) -> Response:
        query = self.read_query(ranges.TimelineQuery, zone=ZoneInfo(settings.QAPU_TIME_ZONE))
        in_range = ranges.within("create_time", query["start"], query["end"])
        pings = Heartbeat.objects.filter(in_range, sim=self.get_object()).order_by("create_time")
        return ranges.timeline(
            request, query, lambda count: list(pings.values("rtt_ms", time=F("create_time"))[:count])
        )


class SimChangeSerializer(serializers.ModelSerializer):
    class Meta:
        model = RefusedPacket
        fields = ["id", "device_id", "new_iccid", "address", "create_time"]


class SimConfirmationSerializer(serializers.Serializer):
    is_static = serializers.BooleanField(
        default=None,
        allow_null=True,
        help_text="Whether the packet's address is the new SIM's static one. Required unless it has one on record.",
    )


@base.summarise("the changes of SIM that await confirmation (staff)")
class SimChangeViewSet(base.StaffViewSet):
    staff_permissions = permissions.for_model(
        "ingest.refusedpacket", confirm=["ingest.view_refusedpacket", "devices.change_sim"]
    )
    serializer_class = SimChangeSerializer
    pagination_class = pagination.NewestFirst

    def restrict(self, queryset: QuerySet) -> QuerySet:
        # An id from the list stays valid if the modem has sent again meanwhile.
        return sim_changes.waiting() if self.action == "list" else sim_changes.packets()

    @extend_schema(
        summary="Confirm a change of SIM (staff)", request=SimConfirmationSerializer, responses=SimSerializer
    )
    @action(["post"], detail=True)
    def confirm(self, request: Request, id: int) -> Response:
        body = self.read_body(SimConfirmationSerializer)
        sim = sim_changes.confirm(self.get_object(), self.user, is_static=body["is_static"])
        return Response(SimSerializer(sim).data)
