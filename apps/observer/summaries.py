"""A day's runs in one row, which stays when they are purged."""

from datetime import datetime, timedelta

from django.db.models import Avg, Count, Max, Q, Sum

from apps.observer.health import STEPS
from apps.observer.models import COMPLETED, PERMANENT_FAILED, DailySummary, PipelineRun


def summarise(day: datetime) -> None:
    runs = PipelineRun.objects.filter(
        terminal_status__in=[COMPLETED, PERMANENT_FAILED], completed_at__gte=day, completed_at__lt=day + timedelta(1)
    )
    figures = runs.aggregate(
        completed=Count("id") - Count("failed_stage"),
        failed=Count("failed_stage"),
        devices=Count("device_id", distinct=True),
        retries=Sum("retry_total", default=0),
        slowest_ms=Max("end_to_end_ms", filter=Q(terminal_status=COMPLETED), default=0),
        **{step: Avg(column) for step, column in STEPS.items()},
    )
    means = {step: round(mean, 1) for step in STEPS if (mean := figures.pop(step)) is not None}
    DailySummary.objects.update_or_create(day=day.date(), defaults=figures | {"mean_ms": means})
