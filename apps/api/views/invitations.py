"""Invitations to a device or a project, as their senders and their recipients see them."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Membership
from apps.api import base, permissions
from apps.api.lookups import find_device, find_managed_project
from apps.api.people import NameField
from apps.api.phone_fields import PhoneField
from apps.codes import inviting
from apps.devices import access, invitations, names
from apps.devices.models import Authority, Invitation
from apps.handovers import devices as handovers


class InvitationSerializer(serializers.ModelSerializer):
    phone = PhoneField(required=False, allow_blank=True, help_text="Give this or `email`.")
    role = serializers.ChoiceField(Authority.Role.choices)
    code = serializers.SerializerMethodField(help_text="Whoever has it can accept, so you can pass it on yourself.")

    class Meta:
        model = Invitation
        read_only_fields = ["is_sent", "expire_time"]
        fields = ["id", "email", "phone", "role", "code", "is_sent", "expire_time"]

    def get_code(self, invitation: Invitation) -> str:
        return invitations.code_of(invitation)

    def validate(self, attrs: dict[str, str]) -> dict[str, str]:
        if bool(attrs.get("email")) == bool(attrs.get("phone")):
            message = _("Give either an e-mail address or a phone number.")
            raise serializers.ValidationError({"email": message, "phone": message}, "required")
        return attrs


class ProjectInvitationSerializer(InvitationSerializer):
    role = serializers.ChoiceField(Membership.Role.choices)


class SentInvitationViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, base.ViewSet):
    # Whoever sees a code can accept it, so no permission shows one.
    staff_permissions = permissions.for_model("devices.invitation", list=[], create=[])
    permission_classes = [permissions.IsPerson]
    shows_secrets = True


@base.summarise("a device's open invitations")
class InvitationViewSet(SentInvitationViewSet):
    serializer_class = InvitationSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return invitations.still_open().filter(device=find_device(self.request, self.kwargs["device_id"], access.OWNER))

    @extend_schema(summary="Invite someone to a device")
    def create(self, request: Request, device_id: str) -> Response:
        """If the role is owner, accepting transfers the device."""
        device = find_device(request, device_id, access.OWNER)
        invitation = Invitation(device=device, invited_by=self.user, **self.read_body(InvitationSerializer))
        return Response(InvitationSerializer(inviting.invite(invitation)).data, 201)


@base.summarise("a project's open invitations")
class ProjectInvitationViewSet(SentInvitationViewSet):
    serializer_class = ProjectInvitationSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return invitations.still_open().filter(project=find_managed_project(self.user, self.kwargs["project_id"]))

    @extend_schema(summary="Invite someone to a project")
    def create(self, request: Request, project_id: int) -> Response:
        project = find_managed_project(self.user, project_id)
        invitation = Invitation(project=project, invited_by=self.user, **self.read_body(ProjectInvitationSerializer))
        return Response(ProjectInvitationSerializer(inviting.invite(invitation)).data, 201)


class ReceivedInvitationSerializer(serializers.ModelSerializer):
    device_id = serializers.CharField(allow_null=True)
    name = serializers.CharField(source="subject", help_text="The name of the device or project.")
    invited_by_name = serializers.SerializerMethodField()
    role = serializers.CharField()
    code = serializers.SerializerMethodField(help_text="For /v1/invitations/accept.")

    class Meta:
        model = Invitation
        fields = ["id", "device_id", "project", "name", "role", "invited_by_name", "code", "expire_time"]

    def get_invited_by_name(self, invitation: Invitation) -> str:
        return names.name_of(invitation.invited_by)

    def get_code(self, invitation: Invitation) -> str:
        return invitations.code_of(invitation)


@base.summarise("the invitations to my verified number")
class ReceivedInvitationViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, base.PersonalView, base.ViewSet):
    """Deleting one declines it."""

    serializer_class = ReceivedInvitationSerializer
    shows_secrets = True

    def restrict(self, queryset: QuerySet) -> QuerySet:
        valid = [each.pk for each in invitations.received_by(self.user) if invitations.is_valid(each)]
        return queryset.filter(pk__in=valid).select_related("device", "project", "invited_by")


class CodeSerializer(serializers.Serializer):
    code = serializers.CharField(max_length=60)


class AcceptedSerializer(serializers.Serializer):
    id = serializers.IntegerField(help_text="Of the new authority or membership.")
    device_id = serializers.CharField(allow_null=True)
    project = serializers.IntegerField(source="project_id", allow_null=True)
    user = serializers.IntegerField(source="user_id")
    user_name = NameField("user_id")
    role = serializers.CharField()
    email = serializers.CharField(allow_null=True)
    create_time = serializers.DateTimeField()


class AcceptInvitationView(base.PersonalView):
    @extend_schema(summary="Accept an invitation", request=CodeSerializer, responses={201: AcceptedSerializer})
    def post(self, request: Request) -> Response:
        role = handovers.accept_invitation(self.read_body(CodeSerializer)["code"], self.user)
        return Response(AcceptedSerializer(role, context={"request": request}).data, 201)
