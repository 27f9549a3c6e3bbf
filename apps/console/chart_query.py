"""Whose history a chart shows, and which range and variables it is asked for."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.console import variables
from apps.console.variables import Described
from apps.telemetry import history, latest, periods
from apps.telemetry.history import Span

DAY_RANGES = {1: _("Day"), 7: _("Week"), 30: _("Month"), 365: _("Year")}
USUAL_VARIABLES = [
    *("VRMS_R", "VRMS_S", "VRMS_T", "IRMS_R", "IRMS_S", "IRMS_T"),
    *("WFOUT", "WP", "WPOUT", "WL"),
    *("AT", "AT_Dew", "AH", "RA"),
]
MAX_VARIABLES = 16


@dataclass(frozen=True)
class Subject:
    """A device, or a site with every device that has stood there."""

    name: str
    zone: ZoneInfo
    spans: list[Span]

    @cached_property
    def newest_times(self) -> dict[str, float]:
        """For each variable that its devices have sent, the Unix time of the newest value."""
        times: dict[str, float] = {}
        for entries in latest.load({span.device_id for span in self.spans}).values():
            times |= {name: max(entry[0], times.get(name, 0)) for name, entry in entries.items()}
        return times


@dataclass(frozen=True)
class Choice:
    start: datetime
    end: datetime
    variables: list[Described]


class EndField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        """A day without a time is meant as included."""
        try:
            day = forms.DateField().to_python(value)
        except forms.ValidationError:
            return super().to_python(value)
        if day and day.year >= history.END.year:
            return history.END
        return periods.midnight(day + timedelta(1), timezone.get_current_timezone()) if day else None


class ChartForm(forms.Form):
    """Without a start, the range is the `days` before its end, which is now unless it is given."""

    start = forms.DateTimeField(required=False)
    end = EndField(required=False)
    days = forms.TypedChoiceField(choices=DAY_RANGES, coerce=int, required=False)
    variables = forms.CharField(required=False)


def read(subject: Subject, query: QueryDict) -> Choice:
    """Raises a ValidationError that says what is wrong. A time without an offset is the subject's local one."""
    form = ChartForm(query)
    with timezone.override(subject.zone):
        if not form.is_valid():
            raise forms.ValidationError(next(iter(form.errors.values()))[0])
    asked = form.cleaned_data
    end = _within_history(asked["end"] or timezone.now() + timedelta(minutes=1))  # A clock may run fast.
    start = _within_history(asked["start"] or end - timedelta(asked["days"] or 1))
    if start >= end:
        raise forms.ValidationError(_("The end must be after the start."))
    names = set(asked["variables"].split(",")) & subject.newest_times.keys()
    if len(names) > MAX_VARIABLES:
        raise forms.ValidationError(_("Choose at most {} variables.").format(MAX_VARIABLES))
    return Choice(start, end, variables.describe(names if "variables" in query else _usual(subject)))


def _within_history(time: datetime) -> datetime:
    return min(max(time, history.BEGINNING), history.END).astimezone(UTC)


def _usual(subject: Subject) -> list[str]:
    return [name for name in USUAL_VARIABLES if name in subject.newest_times] or sorted(subject.newest_times)[:3]


def controls(subject: Subject) -> dict[str, object]:
    """Returns what console/chart.html needs."""
    return {
        "zone": subject.zone,
        "day_ranges": DAY_RANGES,
        "variable_groups": variables.by_group(variables.describe(subject.newest_times)),
    }
