"""Filters and sorts the device list. Each filter agrees with the field of the same meaning in a row."""

from django.db.models import Case, CharField, Exists, Func, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Collate, Concat
from django.utils import timezone
from django_filters import CharFilter, ChoiceFilter, FilterSet

from apps.actions.alarms import open_alarms
from apps.api import filters, summaries
from apps.commands.control.state import MAX_REPORT_AGE
from apps.commands.models import Pump
from apps.core.search import Folded
from apps.devices.addresses import MAX_ADDRESS_AGE
from apps.devices.models import DeviceKind

STATES = ["online", "silent", "never_seen"]
ORDERINGS = {"device_id": "device_id", "name": "name_key", "-name": "-name_key"}


class DeviceFilter(FilterSet):
    search = CharFilter(method="search_names", max_length=100, help_text="Part of the name or id, in any letter case.")
    project = filters.IdFilter()
    site = filters.IdFilter(method="filter_site")
    has_alarm = filters.BooleanFilter(method="filter_alarm")
    state = ChoiceFilter(method="filter_state", choices=[(state, state) for state in STATES])
    kind = ChoiceFilter(choices=DeviceKind.choices)
    running = filters.BooleanFilter(method="filter_running", help_text="A pump whose state is unknown is neither.")
    locked_out = filters.BooleanFilter(method="filter_locked_out")

    def search_names(self, devices: QuerySet, name: str, text: str) -> QuerySet:
        return devices.filter(Q(name__folded__contains=text) | Q(device_id__folded__contains=text))

    def filter_site(self, devices: QuerySet, name: str, site_id: int) -> QuerySet:
        return devices.filter(placements__site=site_id, placements__end_time=None)

    def filter_alarm(self, devices: QuerySet, name: str, wanted: bool) -> QuerySet:
        has_alarm = Exists(open_alarms(self.request.user).filter(device=OuterRef("pk")))
        return devices.filter(has_alarm if wanted else ~has_alarm)

    def filter_state(self, devices: QuerySet, name: str, state: str) -> QuerySet:
        limit = timezone.now() - MAX_ADDRESS_AGE
        conditions = {
            "online": Q(contact__last_seen__gte=limit),
            "silent": Q(contact__last_seen__lt=limit),
            "never_seen": Q(contact__last_seen=None),
        }
        return devices.filter(conditions[state])

    def filter_running(self, devices: QuerySet, name: str, wanted: bool) -> QuerySet:
        pumps = Pump.objects.filter(is_running=wanted, report_time__gte=timezone.now() - MAX_REPORT_AGE)
        return devices.filter(pk__in=pumps.values("station__device")).exclude(kind=DeviceKind.WEATHER_STATION)

    def filter_locked_out(self, devices: QuerySet, name: str, wanted: bool) -> QuerySet:
        return devices.filter(summaries.IS_LOCKED_OUT if wanted else ~summaries.IS_LOCKED_OUT)


class PaddedNumbers(Func):
    """Gives every number in a text ten digits, so that `Well 2` sorts before `Well 10`."""

    template = r"regexp_replace(regexp_replace(%(expressions)s, '(\d+)', '000000000\1', 'g'), '0*(\d{10})', '\1', 'g')"


def with_name_key(rows: QuerySet) -> QuerySet:
    """The key ends with the id, because a cursor needs one that no two rows share. Devices without a name come last."""
    group = Case(When(name="", then=Value("1")), default=Value("0"))
    key = Concat(group, PaddedNumbers(Folded("name")), Value("\t"), "device_id", output_field=CharField())
    return rows.annotate(name_key=Collate(key, "C"))
