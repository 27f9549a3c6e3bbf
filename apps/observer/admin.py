from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.core.admin_base import RecordAdmin
from apps.observer import replay
from apps.observer.models import PERMANENT_FAILED, PipelineRun
from apps.pipeline import progress


@admin.register(PipelineRun)
class PipelineRunAdmin(RecordAdmin):
    list_display = [
        "completed_at",
        "device_id",
        "terminal_status",
        "failed_stage",
        "end_to_end_ms",
        "retry_total",
        "trace_id",
    ]
    list_filter = ["terminal_status"]
    search_fields = ["device_id", "trace_id"]
    search_help_text = "A whole device id or trace id"
    actions = ["replay_failed"]

    def has_replay_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("observer.change_pipelinerun")

    @admin.action(description="Replay failed runs", permissions=["replay"])
    def replay_failed(self, request: HttpRequest, chosen: QuerySet[PipelineRun]) -> None:
        trace_ids = list(chosen.filter(terminal_status=PERMANENT_FAILED).values_list("trace_id", flat=True))
        count = replay.resume(progress.parked().filter(trace_id__in=trace_ids), by=request.user.get_username())
        self.message_user(request, f"Packets started again: {count}.")
