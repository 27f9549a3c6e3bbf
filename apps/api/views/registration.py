"""Making an account, and the SMS code that proves a phone number."""

import secrets
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import audit, phones
from apps.accounts.models import Language, User, default_language
from apps.api.guessing import address_of, counts_wrong_guesses
from apps.api.phone_fields import PhoneField, new_holder_field, sms_code_field
from apps.api.views import account
from apps.api.views.login import AnonymousView
from apps.claims import registration
from apps.codes import holders, phone_codes, sms_budget
from apps.devices import invitations
from apps.devices.field_errors import field_error
from apps.devices.models import Invitation
from apps.privacy import terms


def offer_code_field() -> serializers.CharField:
    help_text = "From a label or an invitation. A number that was invited needs none."
    return serializers.CharField(max_length=60, required=False, help_text=help_text)


class SendCodeSerializer(serializers.Serializer):
    phone = PhoneField()
    code = offer_code_field()


class SendCodeView(AnonymousView):
    @extend_schema(summary="Send a code by SMS", request=SendCodeSerializer, responses={204: None})
    @counts_wrong_guesses
    def post(self, request: Request) -> Response:
        """The SMS goes out only if the number has an account or may register. The answer is the same either way."""
        body = self.read_body(SendCodeSerializer)
        phone, address = body["phone"], address_of(request)
        sms_budget.require_provider()
        sms_budget.require_served(phone)
        offer = registration.find_offer(body["code"], address) if "code" in body else None
        phone_codes.BY_ADDRESS.spend(address)
        if offer:
            registration.CODES_BY_OFFER.spend(f"{offer._meta.label} {offer.pk}")
        user, is_welcome = phone_codes.account_of(phone), registration.is_welcome(phone)
        language = user.language if user else _language_of_newcomer(request)
        phone_codes.issue(phone, language, is_sent=bool(user or is_welcome or offer))
        return Response(status=204)


def _language_of_newcomer(request: Request) -> str:
    return request.LANGUAGE_CODE if "Accept-Language" in request.headers else default_language()


class RegisterSerializer(serializers.Serializer):
    code = offer_code_field()
    phone = PhoneField(required=False)
    sms_code = sms_code_field(required=False)
    is_new_holder = new_holder_field()
    username = serializers.CharField(max_length=150, required=False, help_text="Needed without `phone`.")
    password = account.password_field()
    first_name = serializers.CharField(max_length=150, required=False, allow_blank=True)
    last_name = serializers.CharField(max_length=150, required=False, allow_blank=True)
    language = serializers.ChoiceField(Language.choices, required=False)
    terms_version = serializers.CharField(max_length=40, required=False, help_text="Needed if there are terms.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        needed = ["phone", "sms_code"] if attrs.keys() & {"phone", "sms_code"} else ["code", "username"]
        if terms.in_force():
            needed.append("terms_version")
        if missing := [name for name in needed if name not in attrs]:
            raise serializers.ValidationError(dict.fromkeys(missing, self.error_messages["required"]), "required")
        if phones.parse(User.normalize_username(attrs.get("username", ""))) not in (None, attrs.get("phone")):
            message = _("A login name may not be a phone number, unless you have verified that number.")
            raise serializers.ValidationError({"username": message}, "phone_number")
        return attrs


class RegisterView(AnonymousView):
    @extend_schema(summary="Make an account", request=RegisterSerializer, responses={201: account.UserSerializer})
    @counts_wrong_guesses
    def post(self, request: Request) -> Response:
        """The account gets the label's device or the invitation's role, and the roles that its number was offered."""
        body, address = self.read_body(RegisterSerializer), address_of(request)
        offer = registration.find_offer(body["code"], address) if "code" in body else None
        is_new_holder = body.pop("is_new_holder")
        if phone := body.pop("phone", None):
            phone_codes.use(phone, body["sms_code"], address)
            holders.require_free(phone, is_new_holder=is_new_holder)
            if not (offer or registration.is_welcome(phone)):
                raise field_error("code", _("Registering needs an invitation or a label's code."), code="required")

        # Others may see the login name, so it is never made from the number.
        defaults = {"username": f"user-{secrets.token_hex(5)}", "language": _language_of_newcomer(request)}
        if isinstance(offer, Invitation):
            defaults |= {
                "email": invitations.proved_address(offer, body["code"]),
                "language": offer.invited_by.language,
            }
        serializer = account.UserSerializer(data=defaults | body)
        serializer.is_valid(raise_exception=True)
        user = serializer.save()
        if phone:
            holders.give_number(user, phone, is_new_holder=is_new_holder)
        if "terms_version" in body:
            terms.accept(user, body["terms_version"], "terms_version")
        registration.accept_offers(user, offer)
        request._request.user = user  # the audit trail names this user
        audit.add_devices(request, *user.authorities.values_list("device", flat=True))
        return Response(serializer.data, 201)
