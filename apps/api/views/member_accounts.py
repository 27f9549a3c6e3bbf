"""Members' accounts, with what was charged to them and paid into them. A member sees only their own."""

from django.db.models import QuerySet
from django_filters import DateFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import User
from apps.api import base, fields, filters, pagination, permissions
from apps.api.people import NameField
from apps.api.views.costs import money
from apps.api.views.water_prices import BillingView
from apps.billing import accounts, payments
from apps.billing.models import Account, BillingSettings, Charge, Payment
from apps.devices.names import name_of


class HolderNameField(serializers.CharField):
    """An account's books keep its holder's name, also after they have left the project."""

    def __init__(self, source: str, *, allow_null: bool = False) -> None:
        super().__init__(source=source, read_only=True, allow_null=allow_null)

    def to_representation(self, value: User) -> str:  # type: ignore[override]
        return name_of(value)


class MemberAccountSerializer(serializers.ModelSerializer):
    project_name = serializers.CharField(source="project.name")
    user_name = HolderNameField("user")
    currency = serializers.SerializerMethodField()
    balance = money(help_text="`paid` less `charged`, so a debt is below zero.")
    paid, charged = money(), money()
    unpriced_hours = money(help_text="Running time that had no price or no measurement, and is not in `charged`.")

    class Meta:
        model = Account
        fields = ["id", "project", "project_name", "user", "user_name", "currency"]
        fields += ["balance", "paid", "charged", "unpriced_hours"]

    def get_currency(self, account: Account) -> str:
        return getattr(account.project, "billing", BillingSettings()).currency


def with_figures(rows: QuerySet[Account]) -> QuerySet[Account]:
    return accounts.with_balances(rows).select_related("user", "project__billing")


@base.summarise("my accounts in all projects")
class OwnAccountViewSet(mixins.ListModelMixin, base.PersonalView, base.ViewSet):
    serializer_class = MemberAccountSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return with_figures(queryset.filter(user=self.user))


class MemberAccountFilter(FilterSet):
    user = filters.IdFilter()


@base.summarise("a project's accounts")
class MemberAccountViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, BillingView, base.ViewSet):
    staff_permissions = permissions.for_model("billing.account")
    serializer_class = MemberAccountSerializer
    filterset_class = MemberAccountFilter

    def restrict(self, queryset: QuerySet) -> QuerySet:
        project = self.get_project()
        return with_figures(accounts.visible(self.user, queryset.filter(project=project), project, holder="user"))


class ChargeSerializer(serializers.ModelSerializer):
    user = serializers.IntegerField(source="account.user_id", allow_null=True, help_text="Null if it is unassigned.")
    user_name = HolderNameField("account.user", allow_null=True)
    device_id = serializers.CharField()
    start, end = serializers.DateTimeField(source="start_time"), serializers.DateTimeField(source="end_time")
    is_estimated = serializers.BooleanField(help_text="Whether `quantity` is.")

    class Meta:
        model = Charge
        fields = ["user", "user_name", "site", "device_id", "field", "start", "end", "day", "hours", "m3", "kwh"]
        fields += ["hours_estimated", "m3_estimated", "kwh_estimated"]
        fields += ["band", "unit", "quantity", "price", "amount", "is_estimated"]


class ChargeFilter(FilterSet):
    user = filters.IdFilter("account__user")
    site = filters.IdFilter()
    start = DateFilter("day", "gte")
    end = DateFilter("day", "lt")
    is_unassigned = filters.BooleanFilter("account", "isnull")
    is_unpriced = filters.BooleanFilter("quantity", "isnull")


class ByStartTime(pagination.OldestFirst):
    ordering = ("start_time", "device_id", "end_time")  # type: ignore[assignment]


@base.summarise("a project's charges for water")
class ChargeViewSet(mixins.ListModelMixin, BillingView, base.ViewSet):
    staff_permissions = permissions.for_model("billing.account")
    serializer_class = ChargeSerializer
    filterset_class = ChargeFilter
    pagination_class = ByStartTime

    def restrict(self, queryset: QuerySet) -> QuerySet:
        project = self.get_project()
        return accounts.visible(self.user, queryset.filter(project=project), project).select_related("account__user")


class PaymentSerializer(serializers.ModelSerializer):
    user = serializers.IntegerField(source="account.user_id")
    user_name, entered_by_name = HolderNameField("account.user"), NameField("entered_by_id")
    reversed_by = serializers.IntegerField(source="reversal.pk", allow_null=True, help_text="The id of its reversal.")

    class Meta:
        model = Payment
        fields = ["id", "user", "user_name", "kind", "date", "amount", "currency", "note", "reverses", "reversed_by"]
        fields += ["entered_by", "entered_by_name", "create_time"]


class NewPaymentSerializer(serializers.ModelSerializer):
    user = fields.ReferenceField(User)
    kind = serializers.ChoiceField(payments.ENTERED_KINDS, default=Payment.Kind.PAYMENT)

    class Meta:
        model = Payment
        fields = ["user", "kind", "date", "amount", "currency", "note"]
        extra_kwargs = {
            "date": {"required": False, "help_text": "Today, if left out."},
            "currency": {"required": True, "help_text": "It must be the project's."},
        }


class ReversalSerializer(serializers.ModelSerializer):
    class Meta:
        model = Payment
        fields = ["note"]


class PaymentFilter(FilterSet):
    user = filters.IdFilter("account__user")
    start = DateFilter("date", "gte")
    end = DateFilter("date", "lt")


@base.summarise("a project's payments")
class PaymentViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, BillingView, base.ViewSet):
    staff_permissions = permissions.for_model("billing.payment", reverse=["billing.add_payment"])
    serializer_class = PaymentSerializer
    filterset_class = PaymentFilter
    pagination_class = pagination.NewestFirst

    def restrict(self, queryset: QuerySet) -> QuerySet:
        project = self.get_project()
        own = accounts.visible(self.user, queryset.filter(account__project=project), project)
        return own.select_related("account__user", "reversal")

    @extend_schema(
        summary="Enter a payment, an opening balance or an adjustment",
        request=NewPaymentSerializer,
        responses={201: PaymentSerializer},
    )
    def create(self, request: Request, project_id: int) -> Response:
        payment = payments.enter(self.get_project(), by=self.user, **self.read_body(NewPaymentSerializer))
        return Response(self.get_serializer(payment).data, 201)

    @extend_schema(summary="Reverse a wrong payment", request=ReversalSerializer, responses={201: PaymentSerializer})
    @action(detail=True, methods=["post"])
    def reverse(self, request: Request, project_id: int, id: int) -> Response:
        reversal = payments.reverse(self.get_object(), by=self.user, **self.read_body(ReversalSerializer))
        return Response(self.get_serializer(reversal).data, 201)
