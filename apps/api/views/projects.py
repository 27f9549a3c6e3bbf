from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import projects, staff
from apps.accounts.models import Membership, Project
from apps.api import base, fields, permissions
from apps.api.lookups import find_managed_project
from apps.api.people import NameField
from apps.core.envelope import Conflict
from apps.devices import names
from apps.handovers import people


class ProjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ["id", "name"]


@base.summarise("my projects")
class ProjectViewSet(mixins.ListModelMixin, mixins.CreateModelMixin, base.ViewSet):
    """Only staff create a project."""

    staff_permissions = permissions.for_model("accounts.project")
    serializer_class = ProjectSerializer

    def create(self, request: Request, *args: object, **kwargs: object) -> Response:
        if not staff.has_unlimited_access(self.user):
            raise PermissionDenied(permissions.IsStaff.message)
        return super().create(request)

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return projects.projects_of(self.user)


class MemberSerializer(serializers.ModelSerializer):
    user = fields.GranteeField()
    user_name = NameField("user_id")

    class Meta:
        model = Membership
        fields = ["id", "user", "user_name", "role"]
        validators = ()


class RoleSerializer(serializers.Serializer):
    role = serializers.ChoiceField(Membership.Role.choices, required=False)


class MembershipViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, base.ViewSet):
    queryset = Membership.objects.select_related("user")
    lists_keys = False

    def get_project(self) -> Project:
        return find_managed_project(self.user, self.kwargs["project_id"])

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(project=self.get_project(), user__is_program=self.lists_keys)

    def perform_destroy(self, instance: Membership) -> None:
        people.remove_member(instance)


@base.summarise("a project's members")
class MemberViewSet(MembershipViewSet):
    staff_permissions = permissions.for_model("accounts.membership")
    serializer_class = MemberSerializer

    @extend_schema(summary="Add a member")
    def create(self, request: Request, project_id: int) -> Response:
        """By id, an admin adds only someone with whom they share a device or project. Anyone else is invited."""
        project, body = self.get_project(), self.read_body(MemberSerializer)
        if not names.is_known_to(self.user, body["user"]):
            raise Conflict("STRANGER", _("You share no device or project with this person. Invite them instead."))
        membership = projects.add_member(project, **body)
        return Response(self.get_serializer(membership).data, 201)

    @extend_schema(summary="Change a member's role", request=RoleSerializer)
    def partial_update(self, request: Request, project_id: int, id: int) -> Response:
        membership = self.get_object()
        if not staff.may_give_role(self.user, membership.user) and self.user.acts_as_staff:
            raise PermissionDenied(staff.GRANT_TO_SELF)
        people.change_role(membership, self.read_body(RoleSerializer).get("role", membership.role))
        return Response(self.get_serializer(membership).data)


class KeySerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(source="user.first_name", max_length=100)
    role = serializers.ChoiceField(["operator", "viewer"])
    create_time = serializers.DateTimeField(read_only=True)


class NewKeySerializer(KeySerializer):
    token = serializers.CharField(read_only=True, help_text="For `Authorization: Bearer`. It is shown only now.")


@base.summarise("a project's API keys")
class KeyViewSet(MembershipViewSet):
    staff_permissions = permissions.for_model("accounts.membership", create=[])  # the admin makes no keys
    serializer_class = KeySerializer
    lists_keys = True

    @extend_schema(summary="Make an API key", responses={201: NewKeySerializer})
    def create(self, request: Request, project_id: int) -> Response:
        project = self.get_project()
        body = self.read_body(KeySerializer)
        membership, token = projects.add_key(project, body["user"]["first_name"], body["role"])
        return Response({**KeySerializer(membership).data, "token": token}, 201)
