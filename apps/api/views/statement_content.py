"""A statement in a reply."""

from rest_framework import serializers

from apps.api.people import NameField
from apps.api.views.costs import money
from apps.billing.models import Statement


class StatementLineSerializer(serializers.Serializer):
    start, end = serializers.DateTimeField(), serializers.DateTimeField()
    band = serializers.CharField()
    unit = serializers.CharField(allow_null=True, help_text="`hour`, `m3` or `kwh`. Null if no price applied.")
    quantity = money(allow_null=True, help_text="Null if no price applied, or its unit was not measured.")
    price = money(allow_null=True)
    amount = money()
    is_estimated = serializers.BooleanField()


class StatementIrrigationSerializer(serializers.Serializer):
    start, end = serializers.DateTimeField(), serializers.DateTimeField()
    site, field = serializers.CharField(), serializers.CharField()
    user = serializers.IntegerField(allow_null=True)
    user_name = serializers.CharField()
    hours, m3, kwh = money(), money(allow_null=True), money(allow_null=True)
    hours_estimated = serializers.BooleanField(help_text="Its start or end is uncertain.")
    m3_estimated, kwh_estimated = serializers.BooleanField(), serializers.BooleanField()
    amount = money()
    lines = StatementLineSerializer(many=True, help_text="One for each day and price. None on an energy statement.")


class StatementPriceSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="The site whose own price it is, or the tariff.")
    band = serializers.CharField()
    band_start, band_end = serializers.TimeField(allow_null=True), serializers.TimeField(allow_null=True)
    valid_from, valid_until = serializers.DateField(), serializers.DateField(allow_null=True)
    unit = serializers.CharField(help_text="`hour`, `m3` or `kwh`; or `percent` of the quantity, for a tax.")
    quantity, price, amount = money(), money(), money()
    is_estimated = serializers.BooleanField()


class StatementChangeSerializer(serializers.Serializer):
    start, end = serializers.DateField(), serializers.DateField()
    site = serializers.CharField()
    old_hours, hours, old_amount, amount, difference = money(), money(), money(), money(), money()


class StatementPaymentSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    date = serializers.DateField()
    kind, note = serializers.CharField(), serializers.CharField()
    amount = money()
    reverses = serializers.IntegerField(allow_null=True)


class StatementContentSerializer(serializers.Serializer):
    project_name = serializers.CharField()
    follows = serializers.IntegerField(allow_null=True, help_text="The number of the statement before it.")
    repeats = serializers.ListField(child=serializers.IntegerField(), help_text="Statements with some of its days.")
    irrigations = StatementIrrigationSerializer(many=True)
    hours, m3, kwh = money(), money(allow_null=True), money(allow_null=True)
    prices = StatementPriceSerializer(many=True)
    charged = money(help_text="The irrigations and `other_energy` add up to it, and so do the prices and `rounding`.")
    other_energy, rounding = money(), money()
    unpriced_hours = money(help_text="Running time, up to the period's end, that has not been charged.")
    unpriced_kwh = money(help_text="On an energy statement, what had no tariff.")
    corrections = StatementChangeSerializer(many=True, help_text="Earlier days that have changed.")
    corrected = money()
    revisions = StatementChangeSerializer(many=True, help_text="Repeated days that have changed. `charged` has them.")
    payments = StatementPaymentSerializer(many=True)
    paid = money()


class StatementSerializer(serializers.ModelSerializer):
    id = serializers.IntegerField(allow_null=True, help_text="Null in a draft, as is its number.")
    number = serializers.IntegerField(allow_null=True)
    kind = serializers.CharField(source="content.kind", help_text="`account`, `site` or `energy`.")
    user = serializers.IntegerField(source="account.user_id", allow_null=True)
    name = serializers.CharField(source="content.name", help_text="The member's or the site's.")
    currency = serializers.CharField(source="content.currency")
    total = money(source="content.total", help_text="`charged` and `corrected` together.")
    opening_balance = money(source="content.opening_balance", allow_null=True, help_text="Null for a site.")
    closing_balance = money(source="content.closing_balance", allow_null=True, help_text="A debt is below zero.")
    issued_by_name = NameField("issued_by_id")

    class Meta:
        model = Statement
        fields = ["id", "number", "kind", "user", "site", "name", "start", "end", "language", "currency", "total"]
        fields += ["opening_balance", "closing_balance", "issued_by", "issued_by_name", "create_time"]
        validators = ()


class WholeStatementSerializer(StatementSerializer):
    content = StatementContentSerializer()

    class Meta(StatementSerializer.Meta):
        fields = [*StatementSerializer.Meta.fields, "content"]
