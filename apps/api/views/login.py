"""Logging in, and resetting a forgotten password."""

from django.contrib.auth import authenticate, user_logged_in
from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from knox.crypto import hash_token
from knox.models import AuthToken
from rest_framework import serializers
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import phones, sessions
from apps.accounts.models import User
from apps.api import base
from apps.api.guessing import address_of, counts_wrong_guesses
from apps.api.idempotency import StoredReply
from apps.api.phone_fields import PhoneField, sms_code_field
from apps.api.views import account
from apps.codes import guesses, phone_codes, resets, sms_budget
from apps.core.envelope import Conflict
from apps.notifications import password_reset
from apps.notifications.channels import BACKENDS

MAX_SESSIONS = 100


class AnonymousView(base.View):
    authentication_classes = []
    permission_classes = [AllowAny]

    def get_authenticate_header(self, request: Request) -> str:
        return "Bearer"


class SessionNameSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100, default="", allow_blank=True, help_text="What to call this phone.")


class LoginSerializer(SessionNameSerializer):
    username = serializers.CharField(max_length=150, help_text="Or the account's verified phone number.")
    password = account.password_field()


class TokenSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="For `Authorization: Bearer`.")
    expiry = serializers.DateTimeField(help_text="It is extended while the token is in use.")


class NewSessionView(AnonymousView):
    def check_replay(self, reply: StoredReply) -> None:
        if not (reply.data and AuthToken.objects.filter(digest=hash_token(reply.data["token"])).exists()):
            raise Conflict("KEY_REUSED", _("The session that this idempotency key began has ended. Use a new key."))

    def log_in(self, user: User, name: str) -> Response:
        stored, token = AuthToken.objects.create(user)
        user.sessions.create(token=stored, name=name)
        sessions.sign_out(user.sessions.order_by("-token__expiry")[MAX_SESSIONS:])
        user_logged_in.send(User, request=self.request._request, user=user)
        return Response({"token": token, "expiry": stored.expiry})


class LoginView(NewSessionView):
    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        """The password is checked here, so that a replayed reply is subject to it and to the lock-out too."""
        super().initial(request, *args, **kwargs)
        if request.method != "POST":
            return
        self.body = self.read_body(LoginSerializer)
        user = authenticate(request._request, username=self.body["username"], password=self.body["password"])
        if not user:
            raise AuthenticationFailed(_("The username or the password is wrong."))
        self.person = user

    def get_key_owner(self) -> User:
        return self.person

    @extend_schema(summary="Log in", request=LoginSerializer, responses=TokenSerializer)
    def post(self, request: Request) -> Response:
        """Five failures from one address lock that name out there for 15 minutes."""
        return self.log_in(self.person, self.body["name"])


class HolderSerializer(serializers.Serializer):
    full_name = serializers.CharField(
        max_length=301, default="", allow_blank=True, help_text="My first and last name, after a 409 `NAME_NEEDED`."
    )


class CodeLoginSerializer(SessionNameSerializer, HolderSerializer):
    phone = PhoneField()
    sms_code = sms_code_field()


class CodeLoginView(NewSessionView):
    def check_replay(self, reply: StoredReply) -> None:
        """Only the code guards a stored reply if the app's keys can be guessed, so the code's limits hold here too."""
        guesses.BY_ADDRESS.check(address_of(self.request))
        if timezone.now() >= reply.time + phone_codes.LIFETIME:
            raise Conflict("KEY_REUSED", _("This code is wrong, has expired or has been used."))
        super().check_replay(reply)

    @extend_schema(summary="Log in with an SMS code", request=CodeLoginSerializer, responses=TokenSerializer)
    @counts_wrong_guesses
    def post(self, request: Request) -> Response:
        """After a 409 `NO_ACCOUNT`, the same code still works for registering."""
        body, address = self.read_body(CodeLoginSerializer), address_of(request)
        phone_codes.use(body["phone"], body["sms_code"], address)
        return self.log_in(phone_codes.open_account(body["phone"], body["full_name"], address), body["name"])


class ResetSerializer(serializers.Serializer):
    username = serializers.CharField(max_length=254, help_text="Or the account's e-mail address or verified number.")


class ResetView(AnonymousView):
    @extend_schema(summary="Ask for a password reset code", request=ResetSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """A number gets it by SMS, and a name or address by e-mail. The answer is the same for an unknown one."""
        name = self.read_body(ResetSerializer)["username"]
        sends_mail = BACKENDS["email"].is_configured
        phone_codes.BY_ADDRESS.spend(address_of(request))
        if phone := phones.parse(name):
            sms_budget.require_provider()
            sms_budget.require_served(phone, "username")
            user = phone_codes.account_of(phone)
            phone_codes.issue(phone, user.language if user else "", is_sent=user is not None)
        elif not sends_mail:
            message = _("This Qapu sends no e-mail. Give your verified phone number, or ask its operator for help.")
            raise Conflict("NOT_CONFIGURED", message)
        if sends_mail:  # A number may be someone's login name too.
            resets.request(name)
        return Response(status=204)


class ConfirmResetSerializer(HolderSerializer):
    code = serializers.CharField(max_length=100, help_text="From the e-mail or the SMS.")
    phone = PhoneField(required=False, help_text="Needed with a code from an SMS.")
    new_password = account.password_field()


class ConfirmResetView(AnonymousView):
    @extend_schema(summary="Set a new password with the code", request=ConfirmResetSerializer, responses={204: None})
    @counts_wrong_guesses
    def post(self, request: Request) -> Response:
        """Every phone is signed out."""
        body = self.read_body(ConfirmResetSerializer)
        if "phone" in body:
            phone_codes.use(body["phone"], body["code"], address_of(request), "code")
            user = phone_codes.open_account(body["phone"], body["full_name"], address_of(request))
        elif mailed_to := password_reset.user_of_code(body["code"]):
            user = mailed_to
        else:
            message = _("This code is wrong, has expired or has been used.")
            raise serializers.ValidationError({"code": message}, "wrong_code")
        account.set_password(user, body["new_password"], "new_password")
        user.save(update_fields=["password"])  # the account may have been deactivated meanwhile
        sessions.sign_out_all(user)
        request._request.user = user  # the audit trail names this user
        return Response(status=204)
