from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import generics, mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import sessions
from apps.accounts.models import Session, User
from apps.api import base, fields, permissions, throttles
from apps.api.phone_fields import ProfilePhoneField
from apps.handovers import people
from apps.notifications.models import Mute
from apps.privacy import terms

PASSWORD_TRIES = 10
PASSWORD_TRIES_SECONDS = 15 * 60


def password_field(*, required: bool = True, help_text: str | None = None) -> serializers.CharField:
    return serializers.CharField(
        max_length=1000, write_only=True, trim_whitespace=False, required=required, help_text=help_text
    )


def set_password(user: User, password: str, field: str = "password") -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({field: error}) from None
    user.set_password(password)


def confirm_password(user: User, password: str) -> None:
    """This keeps whoever finds an unlocked phone from taking over the account."""
    if not throttles.allow_if_counted(f"password:{user.pk}", PASSWORD_TRIES, PASSWORD_TRIES_SECONDS):
        raise Throttled(PASSWORD_TRIES_SECONDS)
    if not user.check_password(password):
        raise serializers.ValidationError({"password": _("This is not your password.")}, "wrong_password")


class MuteSerializer(serializers.ModelSerializer):
    class Meta:
        model = Mute
        fields = ["channel", "kind"]

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        if len(attrs) < len(self.fields):
            raise serializers.ValidationError(_("Give both a channel and a kind."), "required")
        return attrs


class ProfileSerializer(serializers.ModelSerializer):
    mutes = fields.list_of(MuteSerializer(), max_length=50, help_text="The messages that I do not want, by channel.")
    password = password_field(required=False, help_text="Needed to change `email` or a verified `phone`.")
    phone = ProfilePhoneField(help_text="A new one gets no SMS until it is verified at /v1/me/phone.")
    terms_to_accept = serializers.SerializerMethodField(help_text="The version in force, unless I have accepted it.")

    class Meta:
        model = User
        read_only_fields = ["id", "username", "is_staff", "phone_status", "terms_to_accept"]
        fields = [*read_only_fields, "first_name", "last_name", "email", "phone", "chat_id"]
        fields += ["language", "mutes", "password"]

    def get_terms_to_accept(self, user: User) -> str | None:
        return terms.version_to_accept(user)

    def update(self, instance: User, validated_data: dict[str, Any]) -> User:
        password = validated_data.pop("password", "")
        mutes = validated_data.pop("mutes", None)
        changed = {name for name, value in validated_data.items() if value != getattr(instance, name)}
        if "email" in changed or ("phone" in changed and instance.verified_phone):
            confirm_password(instance, password)
        if "phone" in changed:
            instance.phone_status = User.PhoneStatus.UNVERIFIED
        if mutes is not None:
            instance.mutes.all().delete()
            Mute.objects.bulk_create([Mute(user=instance, **mute) for mute in mutes], ignore_conflicts=True)
        return super().update(instance, validated_data)


@extend_schema(summary="My profile")
class ProfileView(base.PersonalView, generics.RetrieveUpdateAPIView):
    serializer_class = ProfileSerializer
    locks_caller = True

    def get_object(self) -> User:
        return self.user


class PasswordSerializer(serializers.Serializer):
    password = password_field()


class NewPasswordSerializer(PasswordSerializer):
    new_password = password_field()


class AccountViewSet(base.PersonalView, viewsets.ViewSet):
    locks_caller = True

    @extend_schema(summary="Change my password", request=NewPasswordSerializer, responses={204: None})
    @action(["post"], detail=False)
    def password(self, request: Request) -> Response:
        """My other phones are signed out."""
        body = self.read_body(NewPasswordSerializer)
        confirm_password(self.user, body["password"])
        set_password(self.user, body["new_password"], "new_password")
        self.user.save()
        sessions.sign_out_all(self.user, except_token=getattr(request.auth, "pk", None))
        return Response(status=204)

    @extend_schema(summary="Delete my account", request=PasswordSerializer, responses={204: None})
    @action(["post"], detail=False, url_path="delete")
    def close(self, request: Request) -> Response:
        """My pumps are stopped. They keep their protections, and have no owner.

        My sites, notes, messages and schedules are deleted, and my other rule groups stop watching their devices.
        """
        confirm_password(self.user, self.read_body(PasswordSerializer)["password"])
        people.delete_account(self.user)
        return Response(status=204)


class SessionSerializer(serializers.ModelSerializer):
    expiry = serializers.DateTimeField(source="token.expiry")
    is_current = serializers.SerializerMethodField()

    class Meta:
        model = Session
        fields = ["id", "name", "create_time", "expiry", "is_current"]

    def get_is_current(self, session: Session) -> bool:
        return session.token == self.context["request"].auth


@base.summarise("my signed-in phones")
class SessionViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, base.PersonalView, base.ViewSet):
    """Deleting one signs that phone out."""

    queryset = Session.objects.select_related("token")
    serializer_class = SessionSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(user=self.user)

    def perform_destroy(self, instance: Session) -> None:
        sessions.sign_out([instance])


class LogoutView(base.PersonalView):
    @extend_schema(summary="Log out", request=None, responses={204: None})
    def post(self, request: Request) -> Response:
        """This phone gets no more push messages."""
        sessions.sign_out(self.user.sessions.filter(token=getattr(request.auth, "pk", None)))
        return Response(status=204)


class UserSerializer(serializers.ModelSerializer):
    password = password_field()
    phone = ProfilePhoneField()

    class Meta:
        model = User
        fields = ["id", "username", "password", "email", "first_name", "last_name", "phone", "language"]

    def create(self, validated_data: dict[str, str]) -> User:
        user = User(**validated_data)
        set_password(user, validated_data["password"])
        user.save()
        return user


@base.summarise("the users (staff)")
class UserViewSet(mixins.CreateModelMixin, base.StaffViewSet):
    staff_permissions = permissions.for_model("accounts.user")
    queryset = User.objects.filter(is_active=True, is_program=False)
    serializer_class = UserSerializer
