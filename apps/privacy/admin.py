from django.contrib import admin

from apps.core.admin_base import BaseAdmin
from apps.privacy.models import Acceptance, Terms


@admin.register(Terms)
class TermsAdmin(BaseAdmin):
    can_change = False  # An acceptance must keep pointing at the words that were accepted.
    list_display = ["version", "create_time"]


@admin.register(Acceptance)
class AcceptanceAdmin(BaseAdmin):
    can_add = can_change = can_delete = False
    list_display = fields = ["user", "terms", "create_time"]
    list_filter = ["terms"]
    search_fields = ["user__username", "user__phone"]
