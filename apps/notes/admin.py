from django.contrib import admin
from unfold.admin import ModelAdmin

from apps.notes.models import Note


@admin.register(Note)
class NoteAdmin(ModelAdmin):
    list_display = ["__str__", "author", "device", "site", "remind_time"]
    list_select_related = ["author", "device", "site"]
    autocomplete_fields = ["author", "device", "site"]
