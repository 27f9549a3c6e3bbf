from django.contrib import admin

from apps.core.admin_base import RecordAdmin
from apps.observer.models import DailySummary


@admin.register(DailySummary)
class DailySummaryAdmin(RecordAdmin):
    list_display = ["day", "completed", "failed", "retries", "devices", "slowest_ms"]
    ordering = ["-day"]
    search_fields: list[str] = []
