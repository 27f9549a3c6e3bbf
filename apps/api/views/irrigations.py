"""The irrigations and outages of a device, or of a site across its devices."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import audit
from apps.api import fields, pagination, prices, ranges
from apps.api.lookups import find_device
from apps.api.people import NameField
from apps.api.subjects import SubjectView
from apps.billing import former_sites, meter_settings
from apps.commands.models import FIELD_LENGTH, Source
from apps.core import locks, sql
from apps.devices import access
from apps.devices.models import Device, Input
from apps.irrigation import assigning, listing
from apps.irrigation.causes import Turn
from apps.irrigation.listing import Share, Viewer, Visible
from apps.irrigation.models import AT_PANEL, EndReason, Outage
from apps.telemetry import history

VIEW, CHANGE = "irrigation.view_irrigation", "irrigation.change_irrigation"


class ShareSerializer(serializers.Serializer):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField(allow_null=True, help_text="Null while the pump runs.")
    hours = serializers.FloatField(help_text="While the pump runs, up to its newest packet.")
    kwh = serializers.FloatField(allow_null=True)
    kwh_estimated = serializers.BooleanField(help_text="A part of it is from readings over 65 minutes apart.")
    m3 = serializers.FloatField(allow_null=True)
    m3_estimated = serializers.BooleanField(help_text="A part of it is from the nameplate, or from such readings.")
    for_user = serializers.IntegerField(allow_null=True, help_text="Null if it is unassigned, or for several people.")
    for_user_name = NameField("for_user")
    field = serializers.CharField(allow_blank=True)


class IrrigationSerializer(ShareSerializer):
    id = serializers.IntegerField()
    device_id = serializers.CharField()
    start_uncertain = serializers.BooleanField(help_text="The pump may have started earlier.")
    end_uncertain = serializers.BooleanField(help_text="The pump may have run for longer.")
    cost = serializers.DecimalField(
        None, None, allow_null=True, help_text="Of its energy. Null without a price, or if I may not see prices."
    )
    currency = serializers.CharField(allow_null=True)
    started_by = serializers.IntegerField(allow_null=True)
    started_by_name = NameField("started_by")
    started_from = serializers.ChoiceField([*Source.values, AT_PANEL], allow_null=True)
    end_reason = serializers.ChoiceField(EndReason.choices, allow_null=True)
    shares = ShareSerializer(many=True)


class AssignSerializer(serializers.Serializer):
    for_user = serializers.IntegerField(allow_null=True, max_value=2**62, help_text="Null leaves it unassigned.")
    field = serializers.CharField(max_length=FIELD_LENGTH, allow_blank=True, default="")


class NewShareSerializer(AssignSerializer):
    start = ranges.MomentField(required=False, help_text="Leave it out for the first share.")


class SplitSerializer(serializers.Serializer):
    shares = fields.list_of(NewShareSerializer(), min_length=1, max_length=assigning.MAX_SHARES)


class OutageSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    device_id = serializers.CharField()
    kind = serializers.ChoiceField(Outage.Kind.choices)
    phases = serializers.ListField(child=serializers.ChoiceField(Input.choices), help_text="Missing at its start.")
    start = serializers.DateTimeField()
    end = serializers.DateTimeField(allow_null=True, help_text="Null until a packet shows the supply back.")
    hours = serializers.FloatField(help_text="While it lasts, up to the newest packet.")
    start_uncertain = serializers.BooleanField(help_text="It may have begun earlier, while the device was silent.")
    end_uncertain = serializers.BooleanField(help_text="It may have ended earlier, while the device was silent.")


def _number(amount: Decimal | None) -> float | None:
    return None if amount is None else round(float(amount), 3)


def _describe_share(share: Share, *, is_running: bool) -> dict[str, object]:
    return {
        "start": share.start,
        "end": None if is_running else share.end,
        "hours": round(float(share.hours), 4),
        "kwh": _number(share.kwh),
        "kwh_estimated": share.is_kwh_estimated,
        "m3": _number(share.m3),
        "m3_estimated": share.is_m3_estimated,
        "for_user": share.user_id,
        "field": share.field,
    }


def _describe(visible: Visible, now: datetime) -> dict[str, object]:
    irrigation = visible.irrigation
    is_running = visible.has_end and irrigation.is_running(now)
    has_ended = visible.has_end and not is_running
    return _describe_share(visible, is_running=is_running) | {
        "id": irrigation.pk,
        "device_id": visible.spells[0].device_id,
        "start_uncertain": visible.has_start and irrigation.start_is_uncertain,
        "end_uncertain": has_ended and irrigation.end_is_uncertain,
        "cost": visible.cost["amount"] if visible.cost else None,
        "currency": visible.cost["currency"] if visible.cost else None,
        "started_by": irrigation.started_by_id if visible.has_start else None,
        "started_from": (irrigation.started_from or None) if visible.has_start else None,
        "end_reason": irrigation.end_reason if has_ended else None,
        "shares": [_describe_share(each, is_running=is_running and each.end == visible.end) for each in visible.shares],
    }


class IrrigationViewSet(SubjectView, viewsets.ViewSet):
    staff_permissions = {"list": [VIEW], "retrieve": [VIEW], "assign": [CHANGE], "split": [CHANGE]}
    lookup_field = "id"
    lookup_value_converter = "int"
    zone: ZoneInfo

    @extend_schema(summary="One irrigation", responses=IrrigationSerializer)
    def retrieve(self, request: Request, id: int, **path: object) -> Response:
        with sql.snapshot():
            return Response(self._serialize([self._find(id)])[0])

    @extend_schema(summary="Say whom an irrigation was for", request=AssignSerializer, responses=IrrigationSerializer)
    @action(detail=True, methods=["post"])
    def assign(self, request: Request, id: int, **path: object) -> Response:
        visible = self._find_to_change(id)
        return self._give_shares(visible, [self.read_body(AssignSerializer)], "for_user")

    @extend_schema(summary="Split an irrigation among people", request=SplitSerializer, responses=IrrigationSerializer)
    @action(detail=True, methods=["post"])
    def split(self, request: Request, id: int, **path: object) -> Response:
        visible = self._find_to_change(id)
        return self._give_shares(visible, self.read_body(SplitSerializer)["shares"], "shares")

    @extend_schema(
        summary="The irrigations that began in a range",
        parameters=[ranges.TimelineQuery],
        responses=pagination.page_of(IrrigationSerializer),
    )
    def list(self, request: Request, **path: object) -> Response:
        viewer = self._viewer()
        query = self.read_query(ranges.TimelineQuery, zone=self.zone)
        with sql.snapshot():  # The tick replaces spells.
            found = viewer.irrigations(query["start"], query["end"], query["skip"] + query["limit"] + 1)
            rows, next_query = ranges.cut_page(found, query, lambda each: each.start)
            return pagination.page(request, self._serialize(rows), next_query)

    def _viewer(self) -> Viewer:
        if "site_id" in self.kwargs:
            subject = self.find_subject()
            self.zone = subject.zone
            return Viewer(subject.spans, subject.spans)
        device = find_device(self.request, self.kwargs["device_id"], access.WITH_MEMBERS)
        self.zone = device.zone
        (span,) = history.of_device(device, access.since(self.user, device))
        only_user = self.user.pk if access.sees_only_own(self.user, device.pk) else None
        return Viewer([span], listing.across_swaps(span), only_user)

    def _find(self, irrigation_id: int) -> Visible:
        if not (visible := self._viewer().irrigation(irrigation_id)):
            raise NotFound(_("There is no such irrigation. Late packets may have joined it with another."))
        return visible

    def _find_to_change(self, irrigation_id: int) -> Visible:
        self._find(irrigation_id)  # A stranger must not hold up the tick.
        locks.hold(locks.Lock.IRRIGATIONS)
        visible = self._find(irrigation_id)
        devices = Device.objects.in_bulk({spell.device_id for spell in visible.spells})
        if "device_id" in self.kwargs and not all(self._manages(each, visible) for each in devices.values()):
            raise PermissionDenied(_("Only the owner and the admins of the site's project may do this."))
        closed = former_sites.closed_to(self.user).filter(device__in=devices)
        if closed.filter(start_time__gte=visible.start, start_time__lt=visible.end).exists():
            raise PermissionDenied(_("A project that the site has left charges for this irrigation. Ask the staff."))
        audit.add_devices(self.request, *devices)
        return visible

    def _manages(self, device: Device, visible: Visible) -> bool:
        periods = access.managed_periods(self.user, device)
        times = [spell.start_time for spell in visible.spells if spell.device_id == device.pk]
        return all(any(period.covers(time) for period in periods) for time in times)

    def _give_shares(self, visible: Visible, shares: Sequence[Mapping[str, Any]], field: str) -> Response:
        allowed = assigning.people_for(visible).values_list("pk", flat=True)
        if {share["for_user"] for share in shares} - {None, *allowed}:
            message = _("This person is neither a member of the pump's project, nor has a role on the pump.")
            raise serializers.ValidationError({field: message}, "not_a_member")
        if any("start" not in share for share in shares[1:]):
            raise serializers.ValidationError({field: _("Each share but the first needs its start.")}, "required")
        turns = [
            Turn(ranges.to_datetime(share.get("start"), self.zone) or visible.start, share["for_user"], share["field"])
            for share in shares
        ]
        meter_settings.check_shares(self.user, {spell.device_id for spell in visible.spells}, turns, visible.end)
        assigning.assign(visible, turns, self.user)
        return Response(self._serialize([self._find(visible.irrigation.pk)])[0])

    def _serialize(self, irrigations: Sequence[Visible]) -> Sequence[object]:
        device_ids = {spell.device_id for each in irrigations for spell in each.spells}
        listing.add_costs(irrigations, prices.visible_supplies(self.user, device_ids))
        now = timezone.now()
        rows = [_describe(each, now) for each in irrigations]
        with timezone.override(self.zone):
            return list(IrrigationSerializer(rows, many=True, context={"request": self.request}).data)


class OutagesView(SubjectView):
    staff_permissions = {"get": ["irrigation.view_outage"]}

    @extend_schema(
        summary="The power cuts and lost phases that began in a range",
        parameters=[ranges.TimelineQuery],
        responses=pagination.page_of(OutageSerializer),
    )
    def get(self, request: Request, **path: object) -> Response:
        subject = self.find_subject()
        query = self.read_query(ranges.TimelineQuery, zone=subject.zone)
        found = listing.outages(subject.spans, query["start"], query["end"], query["skip"] + query["limit"] + 1)
        outages, next_query = ranges.cut_page(found, query, lambda each: each.start_time)
        return pagination.page(request, (_describe_outage(each, subject.zone) for each in outages), next_query)


def _describe_outage(outage: Outage, zone: ZoneInfo) -> dict[str, object]:
    return {
        "id": outage.pk,
        "device_id": outage.device_id,
        "kind": outage.kind,
        "phases": outage.phases,
        "start": outage.start_time.astimezone(zone),
        "end": None if outage.is_open else outage.end_time.astimezone(zone),
        "hours": round((outage.end_time - outage.start_time).total_seconds() / 3600, 4),
        "start_uncertain": outage.start_is_uncertain,
        "end_uncertain": outage.end_is_uncertain and not outage.is_open,
    }
