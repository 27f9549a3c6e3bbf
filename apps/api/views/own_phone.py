"""A person who is logged in verifies their number, or changes to a new one."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base
from apps.api.guessing import address_of, counts_wrong_guesses
from apps.api.phone_fields import PhoneField, new_holder_field, sms_code_field
from apps.api.views import account
from apps.codes import holders, phone_codes, sms_budget


class OwnPhoneSerializer(serializers.Serializer):
    phone = PhoneField()


class OwnPhoneView(base.PersonalView):
    @extend_schema(summary="Send a code to a number of mine", request=OwnPhoneSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """My profile stays as it is until I confirm the code."""
        phone = self.read_body(OwnPhoneSerializer)["phone"]
        sms_budget.require_provider()
        sms_budget.require_served(phone)
        phone_codes.BY_ADDRESS.spend(address_of(request))
        phone_codes.BY_PERSON.spend(self.user.pk)
        phone_codes.issue(phone, self.user.language, is_sent=True)
        return Response(status=204)


class ConfirmPhoneSerializer(OwnPhoneSerializer):
    sms_code = sms_code_field()
    is_new_holder = new_holder_field()
    password = account.password_field(help_text="A verified number can log in, so adding one needs my password.")


class ConfirmPhoneView(base.PersonalView):
    @extend_schema(summary="Verify my number", request=ConfirmPhoneSerializer, responses=account.ProfileSerializer)
    @counts_wrong_guesses
    def post(self, request: Request) -> Response:
        body = self.read_body(ConfirmPhoneSerializer)
        phone_codes.use(body["phone"], body["sms_code"], address_of(request))
        account.confirm_password(self.user, body["password"])
        holders.give_number(self.user, body["phone"], is_new_holder=body["is_new_holder"])
        return Response(account.ProfileSerializer(self.user).data)
