from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import app_links
from apps.api import base, permissions
from apps.api.guessing import address_of, counts_wrong_guesses
from apps.api.lookups import STAFF_ONLY, find_device
from apps.api.views.devices import DeviceDetailSerializer, reply_with_device
from apps.claims import labels


class ClaimCodeSerializer(serializers.Serializer):
    code = serializers.CharField(help_text="It is shown only now.")
    link = serializers.CharField(help_text="For a QR code. It is empty unless the operator has set QAPU_APP_URL.")


class ClaimCodeView(base.View):
    staff_permissions = {"post": [permissions.VIEW_DEVICE, "claims.add_label"]}

    @extend_schema(summary="Make a claim code (staff)", request=None, responses={201: ClaimCodeSerializer})
    def post(self, request: Request, device_id: str) -> Response:
        """The device must have no owner. Its earlier code stops working."""
        code = labels.issue(find_device(request, device_id, STAFF_ONLY), self.user)
        return Response({"code": code, "link": app_links.to("claim", code)}, 201)


class ClaimSerializer(serializers.Serializer):
    code = serializers.CharField(max_length=60, help_text="From the label. Case, spaces and dashes do not matter.")


class ClaimView(base.PersonalView):
    @extend_schema(summary="Claim a device", request=ClaimSerializer, responses={201: DeviceDetailSerializer})
    @counts_wrong_guesses
    def post(self, request: Request) -> Response:
        """I become its owner, and see its history from now on."""
        label = labels.find(self.read_body(ClaimSerializer)["code"], self.user, address_of(request))
        labels.claim(label, self.user)
        return reply_with_device(request, label.device, status=201)
