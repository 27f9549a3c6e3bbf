from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import RecordAdmin
from apps.ops import tasks
from apps.ops.models import Archive


@admin.register(Archive)
class ArchiveAdmin(RecordAdmin):
    list_display = ["file", "rows", "size", "create_time", "purge_time", "restore_time"]
    list_filter = ["table"]
    search_fields: list[str] = []
    actions = ["restore"]

    @admin.action(description=_("Restore"), permissions=["operate"])
    def restore(self, request: HttpRequest, queryset: QuerySet[Archive]) -> None:
        if files := [archive.file for archive in queryset.exclude(purge_time=None)]:
            tasks.run_command.delay("restore", *files)
        messages.info(request, _("Archives being restored: %s.") % len(files))
