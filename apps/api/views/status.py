from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, permissions
from apps.observer import runs
from apps.pipeline import backlog
from apps.telemetry import recutting


class RecutSerializer(serializers.Serializer):
    days = serializers.IntegerField(help_text="Of all devices together.")
    days_done = serializers.IntegerField()
    percent = serializers.IntegerField()


class StatusSerializer(serializers.Serializer):
    pending = serializers.IntegerField(help_text="Accepted work that is unfinished: packets, and windows to close.")
    completed = serializers.IntegerField(help_text="Packets that have passed every stage.")
    permanent_failed = serializers.IntegerField(help_text="Packets that failed for good and await a replay.")
    recut = RecutSerializer(required=False, help_text="Only while stored windows are recomputed after an upgrade.")


class PipelineStatusView(base.View):
    staff_permissions = {"get": ["observer.view_pipelinerun"]}
    permission_classes = [permissions.IsStaff]

    @extend_schema(summary="The pipeline's progress", responses=StatusSerializer)
    def get(self, request: Request) -> Response:
        pending = backlog.pending(timezone.now())  # read first, so that when it is 0 the other two are final
        status: dict[str, object] = {
            "pending": pending,
            "completed": runs.completed_count(),
            "permanent_failed": backlog.parked().count(),
        }
        if recut := recutting.progress():
            status["recut"] = recut
        return Response(StatusSerializer(status).data)
