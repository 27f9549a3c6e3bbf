from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import Any

from django.utils import timezone
from django_filters import ChoiceFilter, DateFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import User
from apps.api import base, pagination, permissions, ranges
from apps.api.lookups import find_managed_device, find_site
from apps.api.people import NameField
from apps.api.subjects import Subject, SubjectView
from apps.api.views.history import ExplanationSerializer
from apps.api.views.sites import SiteRowsViewSet
from apps.devices import access, names
from apps.finance import costs, reactive, supplies
from apps.finance.models import Entry
from apps.telemetry.periods import midnight

money = partial(serializers.DecimalField, max_digits=None, decimal_places=None)
day = partial(serializers.DateField, validators=[ranges.check_year])


class CostLineSerializer(serializers.Serializer):
    band = serializers.CharField()
    tariff = serializers.CharField()
    valid_from = serializers.DateField()
    price, kwh, cost = money(), money(), money()
    currency = serializers.CharField()


class TotalSerializer(serializers.Serializer):
    currency = serializers.CharField()
    amount = money()


class TaxLineSerializer(serializers.Serializer):
    tax = serializers.CharField()
    tariff = serializers.CharField()
    valid_from = serializers.DateField()
    percent, base, cost = money(), money(), money()
    currency = serializers.CharField()


class BillSerializer(serializers.Serializer):
    kwh = money()
    unpriced_kwh = money(help_text="Used while no tariff applied. It is in no total.")
    estimated_kwh = money(help_text="The part of `kwh` that was spread over more than 65 minutes.")
    marked_packets = serializers.IntegerField(help_text="Packets whose energy was left out, wholly or in part.")
    bands = CostLineSerializer(many=True)
    taxes = TaxLineSerializer(many=True)
    totals = TotalSerializer(many=True, help_text="Of the bands and the taxes.")


class OwnersBillSerializer(BillSerializer):
    owner = serializers.IntegerField(allow_null=True)
    owner_name = NameField("owner")


class CostSerializer(BillSerializer):
    owners = OwnersBillSerializer(many=True, help_text="Each owner's part. They add up to the whole.")
    notices = ExplanationSerializer(many=True)


class MonthQuery(serializers.Serializer):
    month = day(
        required=False, input_formats=["%Y-%m", "iso-8601"], help_text="Such as 2026-07. This month, if left out."
    )


class ReactiveSideSerializer(serializers.Serializer):
    kvarh = serializers.FloatField()
    percent = serializers.FloatField(allow_null=True, help_text="Of the month's active energy.")
    limit_pct = money(allow_null=True)
    exceeded = serializers.BooleanField(allow_null=True)


class ReactiveUseSerializer(serializers.Serializer):
    kwh = serializers.FloatField()
    lagging, leading = ReactiveSideSerializer(), ReactiveSideSerializer()
    exempt = serializers.BooleanField(help_text="The supply is too small to have limits.")
    charges = TotalSerializer(many=True, help_text="An estimate. Empty unless the tariff has a `reactive_price`.")


class OwnersReactiveSerializer(ReactiveUseSerializer):
    owner = serializers.IntegerField(allow_null=True)
    owner_name = NameField("owner")


class ReactiveSerializer(ReactiveUseSerializer):
    month = serializers.DateField()
    owners = OwnersReactiveSerializer(many=True, help_text="Each owner's part, judged by itself.")
    notices = ExplanationSerializer(many=True)


def _name_owners(bill: Mapping[str, Any], viewer: User) -> dict[str, Any]:
    known = names.names_for(viewer, [part["owner"] for part in bill["owners"]])
    return {**bill, "owners": [{**part, "owner_name": known.get(part["owner"])} for part in bill["owners"]]}


class EnergyViewSet(SubjectView, viewsets.ViewSet):
    staff_permissions = {"costs": ["finance.view_contract"], "reactive": ["finance.view_contract"]}

    @extend_schema(summary="What energy has cost, by band", parameters=[ranges.RangeQuery], responses=CostSerializer)
    @action(detail=False)
    def costs(self, request: Request, **path: object) -> Response:
        subject, found = self._find_supplies()
        query = self.read_query(ranges.RangeQuery, zone=subject.zone)
        cost = costs.energy(found, query["start"], query["end"])
        cost["notices"] += subject.explain_hidden(query["start"])
        return Response(_name_owners(cost, self.user))

    @extend_schema(summary="A month's reactive energy", parameters=[MonthQuery], responses=ReactiveSerializer)
    @action(detail=False)
    def reactive(self, request: Request, **path: object) -> Response:
        subject, found = self._find_supplies()
        month = self.read_query(MonthQuery).get("month") or timezone.localdate(timezone=subject.zone)
        first_day = month.replace(day=1)
        notices = subject.explain_hidden(midnight(first_day, subject.zone))
        return Response(_name_owners(reactive.of_month(found, first_day), self.user) | {"notices": notices})

    def _find_supplies(self) -> tuple[Subject, list[supplies.Supply]]:
        """The owner sees prices, and so do a project's admins for the time that the device stood at its sites."""
        if "site_id" in self.kwargs:
            return self.find_subject(), supplies.of_site(find_site(self.request, self.kwargs["site_id"]))
        device, periods = find_managed_device(self.request, self.kwargs["device_id"])
        if access.may(self.user, device.pk, access.OWNER):
            return self.find_subject(), supplies.of_device(device, access.since(self.user, device))
        # A supply ends wherever a placement does, so it lies wholly inside or outside each period.
        found = [each for each in supplies.of_device(device, None) if any(p.covers(each.span.start) for p in periods)]
        return Subject(device.pk, device.zone, [each.span for each in found], lambda start: []), found


class EntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = Entry
        exclude = ["site", "create_time", "update_time"]


class EntryFilter(FilterSet):
    start = DateFilter("date", "gte", input_formats=["%Y-%m-%d"])
    end = DateFilter("date", "lt", input_formats=["%Y-%m-%d"])
    kind = ChoiceFilter(choices=Entry.Kind.choices)


@base.summarise("a site's income and expenses")
class EntryViewSet(SiteRowsViewSet):
    staff_permissions = permissions.for_model("finance.entry")
    serializer_class = EntrySerializer
    pagination_class = pagination.NewestFirst
    filterset_class = EntryFilter


class SeasonQuery(serializers.Serializer):
    start, end = day(), day(help_text="Not included.")

    def validate(self, attrs: dict[str, date]) -> dict[str, date]:
        ranges.check_order(attrs["start"], attrs["end"])
        return attrs


class CategorySerializer(TotalSerializer):
    kind, category = serializers.CharField(), serializers.CharField()


class BalanceSerializer(serializers.Serializer):
    currency = serializers.CharField()
    income, expense, energy, balance = money(), money(), money(), money()


class SeasonSerializer(serializers.Serializer):
    energy = CostSerializer()
    categories = CategorySerializer(many=True)
    balances = BalanceSerializer(many=True)


class SeasonView(SubjectView):
    staff_permissions = {"get": ["finance.view_contract", "finance.view_entry"]}

    @extend_schema(
        summary="A season's income, expenses and energy", parameters=[SeasonQuery], responses=SeasonSerializer
    )
    def get(self, request: Request, site_id: int) -> Response:
        subject = self.find_subject()
        query = self.read_query(SeasonQuery)
        season = costs.season(find_site(request, site_id), **query)
        season["energy"]["notices"] += subject.explain_hidden(midnight(query["start"], subject.zone))
        return Response({**season, "energy": _name_owners(season["energy"], self.user)})
