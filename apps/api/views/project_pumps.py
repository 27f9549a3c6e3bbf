"""Acts on all pumps of a project at once."""

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Project
from apps.accounts.projects import projects_of
from apps.api import base
from apps.api.idempotency import StoredReply
from apps.api.lookups import find_row
from apps.commands import projects
from apps.commands.models import Source
from apps.devices import access


class PumpResultSerializer(serializers.Serializer):
    device_id = serializers.CharField()
    result = serializers.ChoiceField(projects.Outcome.choices, source="outcome")
    message = serializers.CharField(source="outcome.label")
    command = serializers.IntegerField(source="command_id", allow_null=True, help_text="The stop that was queued.")


class PumpResultsSerializer(serializers.Serializer):
    results = PumpResultSerializer(many=True, help_text="One for each pump, in the order of their ids.")


class ProjectPumpsViewSet(base.View, viewsets.ViewSet):
    staff_permissions = {"stop": [access.SEND_COMMANDS], "clear_lockouts": ["commands.change_lockout"]}
    sends_commands = True

    @extend_schema(summary="Stop all pumps of a project", request=None, responses=PumpResultsSerializer)
    @action(["post"], detail=False)
    def stop(self, request: Request, project_id: int) -> Response:
        """For its admins and operators. It locks out no pump, so schedules can start them again."""
        results = projects.stop_all(self._find_project(), self.user, Source.API)
        return Response(PumpResultsSerializer({"results": results}).data)

    @extend_schema(summary="Clear the alarm lock-outs of a project", request=None, responses=PumpResultsSerializer)
    @action(["post"], detail=False, url_path="clear-lockouts")
    def clear_lockouts(self, request: Request, project_id: int) -> Response:
        """For its admins and operators. Every other kind of lock-out stays."""
        results = projects.clear_alarms(self._find_project(), self.user)
        return Response(PumpResultsSerializer({"results": results}).data)

    def check_replay(self, reply: StoredReply) -> None:
        self._find_project()

    def _find_project(self) -> Project:
        project = find_row(self.user, projects_of(self.user), self.kwargs["project_id"])
        is_operator = project.members.filter(user=self.user, role__in=access.COMMANDERS).exists()
        if not is_operator and not access.has_unlimited_access(self.user):
            raise PermissionDenied(_("Only the project's admins and operators may do this."))
        return project
