from datetime import datetime, timedelta, tzinfo

from django import forms
from django.utils.translation import gettext_lazy as _

from apps.core.admin_forms import DayField
from apps.telemetry.periods import midnight


class PeriodForm(forms.Form):
    first_day = DayField(label=_("First day"), required=False)
    last_day = DayField(label=_("Last day"), required=False)

    def clean(self) -> None:
        first, last = self.cleaned_data.get("first_day"), self.cleaned_data.get("last_day")
        if first and last and last < first:
            self.add_error("last_day", _("The last day is before the first."))

    def bounds(self, zone: tzinfo) -> tuple[datetime | None, datetime | None]:
        """Returns the start of the first day and the end of the last one, or None for a day that was left empty."""
        first, last = self.cleaned_data["first_day"], self.cleaned_data["last_day"]
        start = midnight(first, zone) if first else None
        end = midnight(last + timedelta(days=1), zone) if last else None
        return start, end
