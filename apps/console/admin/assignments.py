"""Which pumps a project's members may use."""

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from apps.accounts import audit, staff
from apps.accounts.models import User
from apps.core.admin_base import BaseAdmin
from apps.core.admin_forms import ServiceForm
from apps.devices.admin_forms import device_choice
from apps.devices.models import PumpAssignment
from apps.handovers import assignments


class PumpAssignmentForm(ServiceForm):
    device = device_choice()
    current_user: User

    def call_service(self) -> PumpAssignment:
        membership = self.cleaned_data["membership"]
        if not staff.may_give_role(self.current_user, membership.user):
            raise forms.ValidationError(staff.GRANT_TO_SELF)
        return assignments.add(membership.project, membership.user, self.cleaned_data["device"])


@admin.register(PumpAssignment)
class PumpAssignmentAdmin(BaseAdmin):
    can_change = False
    add_form = PumpAssignmentForm
    add_fieldsets = [(None, {"fields": ["membership", "device"]})]
    autocomplete_fields = ["membership"]
    list_display = fields = ["membership", "station"]
    list_select_related = ["membership__user", "membership__project", "station__device"]
    list_filter = ["membership__project"]
    search_fields = ["=station__device__device_id", "membership__user__username", "membership__user__last_name"]

    def save_model(self, *args: object) -> None:
        """The form has saved the assignment."""

    def delete_model(self, request: HttpRequest, obj: PumpAssignment) -> None:
        audit.add_devices(request, obj.device_id)
        assignments.remove(obj)
