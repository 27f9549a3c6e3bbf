from django.http import HttpResponse
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Language
from apps.api import base, pagination, ranges, throttles
from apps.api.lookups import find_device
from apps.core.validators import finite
from apps.devices import access
from apps.devices.models import Device
from apps.ledger import entries, heads, keys, pairs, supply, verifying
from apps.pipeline import backlog

CHECKS_PER_HOUR = 60


class VerdictSerializer(serializers.Serializer):
    valid = serializers.BooleanField()
    entries = serializers.IntegerField(help_text="Since the device came to its owner; for staff, all.")
    broken_at = serializers.IntegerField(allow_null=True, help_text="The first entry at fault, if one is.")
    problem = serializers.CharField(allow_null=True)


class EvidenceQuery(ranges.RangeQuery):
    nominal = serializers.FloatField(
        min_value=50, max_value=1000, default=supply.NOMINAL, validators=[finite], help_text="In volts."
    )


class EvidencePageQuery(EvidenceQuery):
    language = serializers.ChoiceField(
        Language.choices, required=False, help_text="If left out, that of any other reply."
    )


class LedgerViewSet(base.View, viewsets.ViewSet):
    staff_permissions = dict.fromkeys(["verify", "evidence", "evidence_file"], ("ledger.view_head",))
    is_heavy = True

    @extend_schema(summary="Check a device's ledger, and its stored values against it", responses=VerdictSerializer)
    @action(detail=False, url_path="ledger/verify")
    def verify(self, request: Request, device_id: str) -> Response:
        device = self._find_device()
        result = VerdictSerializer(verifying.verify(device.pk, backlog.unfinished_streams)).data
        if since := access.since(self.user, device):
            result["entries"] = entries.count_since(device.pk, since)
        return Response(result)

    @extend_schema(
        summary="The voltage evidence report, as a printable page",
        parameters=[EvidencePageQuery],
        responses={(200, "text/html"): str},
    )
    @action(detail=False)
    def evidence(self, request: Request, device_id: str) -> HttpResponse:
        """It covers up to a year, and by default the last four weeks. A ledger that is not valid is a 409."""
        order = self._read_order(EvidencePageQuery)
        language = request.query_params.get("language") or request.LANGUAGE_CODE
        response = pairs.page(order, language, request)
        response["Content-Language"] = language
        return response

    @extend_schema(summary="The report's signed file", parameters=[EvidenceQuery], responses={(200, "text/plain"): str})
    @action(detail=False, url_path="evidence/file")
    def evidence_file(self, request: Request, device_id: str) -> HttpResponse:
        """A page and a file belong together if they are asked for with the same query, within an hour."""
        return pairs.file(self._read_order(EvidenceQuery))

    def _find_device(self) -> Device:
        """Each of these routes reads the device's whole history, so they also share an hourly limit."""
        device = find_device(self.request, self.kwargs["device_id"])
        if not access.has_unlimited_access(self.user):
            throttles.enforce(f"ledger:{self.user.pk}", CHECKS_PER_HOUR, 3600)
        return device

    def _read_order(self, query_class: type[EvidenceQuery]) -> pairs.Order:
        device = self._find_device()
        query = self.read_query(query_class, zone=device.zone)
        return pairs.Order(
            device, self.user, query["start"], query["end"], query["nominal"], backlog.unfinished_streams
        )


class PublicKeySerializer(serializers.Serializer):
    id = serializers.CharField()
    pem = serializers.CharField()
    is_current = serializers.BooleanField()


class PublicKeysView(base.View):
    permission_classes = [AllowAny]

    @extend_schema(summary="The public keys that check evidence", responses=pagination.page_of(PublicKeySerializer))
    def get(self, request: Request) -> Response:
        ring = heads.keyring()
        listed = [
            {"id": name, "pem": keys.public_text(key), "is_current": name == ring.signer_id}
            for name, key in ring.trusted.items()
        ]
        return pagination.page(request, listed)


class PublicKeyView(base.View):
    permission_classes = [AllowAny]

    @extend_schema(
        operation_id="ledger_key_file", summary="One public key, as a PEM file", responses={(200, "text/plain"): str}
    )
    def get(self, request: Request, name: str) -> HttpResponse:
        if not (key := heads.keyring().trusted.get(name)):
            raise NotFound(_("This server has no such key, or no longer trusts it."))
        headers = {"Content-Disposition": f'attachment; filename="qapu-{name}.pem"'}
        return HttpResponse(keys.public_text(key), "text/plain; charset=utf-8", headers=headers)
