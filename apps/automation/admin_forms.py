"""The admin's forms for a schedule and its weather conditions."""

from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from apps.automation.models import Automation
from apps.commands.models import LONGEST_RUN, START, CommandType
from apps.core.admin_fields import FloatField
from apps.core.admin_forms import WeekdaysField
from apps.core.admin_values import rounded
from apps.devices import stations
from apps.devices.admin_forms import device_choice
from apps.rules.admin_widgets import DEVICE_FACTS, EDITOR_MEDIA, VariableInput

HOUR = timedelta(hours=1)


class HoursAndMinutesWidget(forms.MultiWidget):
    template_name = "automation/hours_and_minutes.html"

    def __init__(self) -> None:
        super().__init__([UnfoldAdminTextInputWidget({"inputmode": "decimal"}) for _part in range(2)])

    def decompress(self, seconds: int | None) -> list[str]:
        """The API takes seconds, so the minutes may have a fraction."""
        return [str(seconds // 3600), rounded(seconds % 3600 / 60)] if seconds else ["", ""]


class HoursAndMinutesField(forms.MultiValueField):
    """Its value is a number of seconds."""

    widget = HoursAndMinutesWidget

    def __init__(self, longest: timedelta, **kwargs: Any) -> None:
        parts = [FloatField(required=False, min_value=0) for _part in range(2)]
        super().__init__(parts, required=False, require_all_fields=False, **kwargs)
        self.longest = longest

    def compress(self, parts: list[float | None]) -> int | None:
        if not parts:
            return None
        hours, minutes = (part or 0 for part in parts)
        seconds = round(hours * 3600 + minutes * 60)
        if not 60 <= seconds <= self.longest.total_seconds():
            message = gettext("Give a time from one minute to {} hours.").format(self.longest // HOUR)
            raise ValidationError(message, code="out_of_range")
        return seconds


class CommandField(forms.ModelChoiceField):
    widget = UnfoldAdminSelectWidget

    def label_from_instance(self, command: CommandType) -> str:
        return capfirst(gettext(command.name))


class AutomationForm(forms.ModelForm):
    """The style sheet hides the fields that the kind and the command do not use, so their values are dropped."""

    command = CommandField(CommandType.objects.filter(is_system_only=False), label=_("Command"))
    weekdays = WeekdaysField(label=_("Weekdays"))
    interval_sec = HoursAndMinutesField(timedelta(days=366), label=_("Repeat every"))
    duration_sec = HoursAndMinutesField(
        LONGEST_RUN, label=_("Run for"), help_text=_("Leave it empty, and the pump runs until it is stopped.")
    )

    class Meta:
        widgets = {"parameters": UnfoldAdminTextInputWidget}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.fields.keys() & {"time", "cron"}:
            if self.instance.pk:
                self.fields[name].help_text = f"{self.fields[name].help_text} ({self.instance.device.time_zone})"
            else:
                self.fields[name].widget.attrs.update(DEVICE_FACTS)

    @property
    def media(self) -> forms.Media:
        return super().media + EDITOR_MEDIA

    def clean(self) -> None:
        super().clean()
        for name in self._unused_fields():
            self.errors.pop(name, None)
            self.cleaned_data[name] = getattr(Automation(), name)

    def _post_clean(self) -> None:
        if not self.errors:  # The model would also complain that a mistyped field is missing.
            super()._post_clean()  # type: ignore[misc]

    def _unused_fields(self) -> set[str]:
        kind, command = self.cleaned_data.get("kind"), self.cleaned_data.get("command")
        if not (kind and command):
            return set()
        unused = set(Automation.TIMING_FIELDS) - Automation.REQUIRED_FIELDS[kind]
        if command.name != START:
            unused |= {"duration_sec", "for_user", "field"}
        if command.name != START or kind == Automation.Kind.MANUAL:
            unused |= {"paused_until", "skip_next"}
        return unused


class NewAutomationForm(AutomationForm):
    device = device_choice()

    def clean(self) -> None:
        super().clean()
        if device := self.cleaned_data.get("device"):
            (self.instance.station,) = stations.get_or_create([device.pk])


class ConditionForm(forms.ModelForm):
    device = device_choice()

    class Meta:
        widgets = {"variable": VariableInput}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["device"] = self.instance.device_id

    def clean(self) -> None:
        super().clean()
        if device := self.cleaned_data.get("device"):
            (self.instance.station,) = stations.get_or_create([device.pk])
