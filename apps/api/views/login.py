"""The routes that need no login."""

from django.contrib.auth import authenticate, user_logged_in
from django.db.models import Q
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from knox.crypto import hash_token
from knox.models import AuthToken
from rest_framework import serializers
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import sessions
from apps.accounts.models import User
from apps.api import base, throttles
from apps.api.idempotency import StoredReply
from apps.api.views import account
from apps.core.envelope import Conflict
from apps.devices import invitations
from apps.handovers import devices as handovers
from apps.notifications import password_reset
from apps.notifications.channels import BACKENDS

MAX_SESSIONS = 100
RESETS_PER_HOUR = 3


class AnonymousView(base.View):
    authentication_classes = []
    permission_classes = [AllowAny]

    def get_authenticate_header(self, request: Request) -> str:
        return "Bearer"


class LoginSerializer(serializers.Serializer):
    username = serializers.CharField(max_length=150)
    password = account.password_field()
    name = serializers.CharField(max_length=100, default="", allow_blank=True, help_text="What to call this phone.")


class TokenSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="For `Authorization: Bearer`.")
    expiry = serializers.DateTimeField(help_text="It is extended while the token is in use.")


class LoginView(AnonymousView):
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

    def check_replay(self, reply: StoredReply) -> None:
        if not (reply.data and AuthToken.objects.filter(digest=hash_token(reply.data["token"])).exists()):
            raise Conflict("KEY_REUSED", _("The session that this idempotency key began has ended. Use a new key."))

    @extend_schema(summary="Log in", request=LoginSerializer, responses=TokenSerializer)
    def post(self, request: Request) -> Response:
        """Five failures from one address lock that name out there for 15 minutes."""
        stored, token = AuthToken.objects.create(self.person)
        self.person.sessions.create(token=stored, name=self.body["name"])
        sessions.sign_out(self.person.sessions.order_by("-token__expiry")[MAX_SESSIONS:])
        user_logged_in.send(User, request=request._request, user=self.person)
        return Response({"token": token, "expiry": stored.expiry})


class RegisterSerializer(serializers.Serializer):
    code = serializers.CharField(max_length=60, help_text="From an invitation.")
    username = serializers.CharField(max_length=150)
    password = account.password_field()


class RegisterView(AnonymousView):
    @extend_schema(
        summary="Make an account from an invitation, and accept it",
        request=RegisterSerializer,
        responses={201: account.UserSerializer},
    )
    def post(self, request: Request) -> Response:
        body = self.read_body(RegisterSerializer)
        invitation = invitations.find(body["code"])
        profile = {"email": invitation.email, "language": invitation.invited_by.language}
        serializer = account.UserSerializer(data=body | profile)
        serializer.is_valid(raise_exception=True)
        user = serializer.save()
        request._request.user = user  # the audit trail names this user
        handovers.accept_invitation(body["code"], user)
        return Response(serializer.data, 201)


class ResetSerializer(serializers.Serializer):
    username = serializers.CharField(max_length=254, help_text="Or the account's e-mail address.")


class ResetView(AnonymousView):
    @extend_schema(summary="Ask for a password reset code by e-mail", request=ResetSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """The answer is the same for an unknown name."""
        name = self.read_body(ResetSerializer)["username"]
        if not BACKENDS["email"].is_configured:
            raise Conflict("NOT_CONFIGURED", _("This Qapu sends no e-mail; ask its operator for a new password."))
        matches = Q(pk__in=User.objects.spelled_like(name)) | Q(email__iexact=name)
        for user in User.objects.filter(matches, is_active=True)[:5]:
            if throttles.allow_if_counted(f"reset:{user.pk}", RESETS_PER_HOUR, 3600):
                password_reset.request_reset(user)
        return Response(status=204)


class ConfirmResetSerializer(serializers.Serializer):
    code = serializers.CharField(max_length=100)
    new_password = account.password_field()


class ConfirmResetView(AnonymousView):
    @extend_schema(summary="Set a new password with the code", request=ConfirmResetSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Every phone is signed out."""
        body = self.read_body(ConfirmResetSerializer)
        if not (user := password_reset.user_of_code(body["code"])):
            message = _("This code is wrong, has expired or has been used.")
            raise serializers.ValidationError({"code": message}, "wrong_code")
        account.set_password(user, body["new_password"], "new_password")
        user.save(update_fields=["password"])  # the account may have been deactivated meanwhile
        sessions.sign_out_all(user)
        request._request.user = user  # the audit trail names this user
        return Response(status=204)
