"""What staff can say when they start a pump, or change its run's end."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.accounts.models import User
from apps.commands.models import FIELD_LENGTH, LONGEST_RUN
from apps.core.admin_fields import IntegerField
from apps.devices import access
from apps.devices.models import Device


class DurationForm(forms.Form):
    minutes = IntegerField(
        label=_("Stop it after (minutes)"),
        required=False,
        min_value=1,
        max_value=LONGEST_RUN // timedelta(minutes=1),
    )


class StartForm(DurationForm):
    for_user = forms.ModelChoiceField(
        User.objects.none(), label=_("For user"), required=False, widget=widgets.UnfoldAdminSelectWidget
    )
    field = forms.CharField(
        label=_("Field"), required=False, max_length=FIELD_LENGTH, widget=widgets.UnfoldAdminTextInputWidget
    )

    def __init__(self, data: QueryDict | None, device: Device) -> None:
        super().__init__(data)
        choice = self.fields["for_user"]
        assert isinstance(choice, forms.ModelChoiceField)
        choice.queryset = access.irrigators_of(device.pk).order_by("first_name", "last_name", "username")

    def options(self) -> dict[str, Any]:
        minutes, person, field = (self.cleaned_data[name] for name in ("minutes", "for_user", "field"))
        return {"duration_sec": minutes * 60 if minutes else None, "for_user": person, "field": field}
