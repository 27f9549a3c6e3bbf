from django.contrib import admin

from apps.core.admin_base import BaseAdmin
from apps.notes.models import Note


@admin.register(Note)
class NoteAdmin(BaseAdmin):
    list_display = ["__str__", "author", "device", "site", "remind_time"]
