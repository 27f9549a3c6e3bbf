"""What a device's page shows."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.actions import alarms
from apps.automation.models import Automation
from apps.commands import lockouts, overview
from apps.commands.models import Reason
from apps.devices import ownership, stations
from apps.devices.models import Device
from apps.heartbeat import connectivity
from apps.ledger.models import Head
from apps.rules import bindings
from apps.rules.models import RuleGroup
from apps.telemetry import charts, dictionary, history, latest, notices
from apps.telemetry.models import Variable

DAY_RANGES = {"1": _("Day"), "7": _("Week"), "30": _("Month"), "365": _("Year")}
CHARTS = {
    _("Voltage"): ["VRMS_R", "VRMS_S", "VRMS_T"],
    _("Current"): ["IRMS_R", "IRMS_S", "IRMS_T"],
    _("Air temperature"): ["AT", "AT_Dew"],
    _("Air humidity"): ["AH"],
}
HEADLINES = {"VRMS_A": _("Voltage"), "IRMS_A": _("Current"), "P_TOT": _("Power"), "AT": _("Air temperature")}
SHOWN_SEPARATELY = (Reason.LOCKED_OUT, Reason.INACTIVE)
MAX_LISTED = 8
MAX_MARKERS = 200
CHART_POINTS = 700


def context(device: Device, query: QueryDict, *, with_alarms: bool) -> dict[str, object]:
    newest = latest.load([device.pk])[device.pk]
    units = dict.fromkeys(newest, "") | dict(Variable.objects.filter(name__in=newest).values_list("name", "unit"))
    values = {
        name: {"value": entry[1], "unit": units[name], "time": datetime.fromtimestamp(entry[0], UTC)}
        for name, entry in sorted(newest.items())
    }
    days = query.get("days", "")
    if days not in DAY_RANGES:
        days = "1"
    chosen = query.get("variable", "")
    if chosen not in newest:
        chosen = ""
    pump = overview.describe_pumps([device.pk], timezone.now()).get(device.pk)
    return {
        "device": device,
        "owner": ownership.owner_of(device),
        "people": device.authorities.select_related("user"),
        "notices": notices.of_device(device, device.owned_since, None),
        "placement": device.placements.filter(end_time=None).first(),
        "pump": pump,
        "obstacles": [each for each in (pump.blocked_by if pump else []) if each.reason not in SHOWN_SEPARATELY],
        "connection": connectivity.of_device(device),
        "lockouts": lockouts.open_for_device(device.pk),
        "has_ledger": Head.objects.filter(device=device).exists(),
        "headlines": [(label, values[name]) for name, label in HEADLINES.items() if name in values],
        "values": values,
        "status": dictionary.set_bits(device, int(newest["STATUS"][1])) if "STATUS" in newest else [],
        "faults": latest.current_faults(device.pk, newest),
        "day_ranges": DAY_RANGES,
        "days": days,
        "chosen": chosen,
        "charts": list(_draw_charts(device, chosen, units, int(days), with_alarms=with_alarms)),
        "alarms": alarms.with_pump_state(device.alarms.order_by("-id"))[:MAX_LISTED],
        "commands": device.commands.select_related("requested_by").order_by("-id")[:MAX_LISTED],
        "groups": bindings.groups_of([device.pk])[device.pk],
        "inactive_groups": RuleGroup.objects.filter(stations__device=device, is_active=False),
        "successor": stations.successors([device.pk]).get(device.pk),
        "schedules": Automation.objects.filter(station__device=device, is_active=True),
        "parts": [
            *((_("SIM"), row.sim_id, row) for row in _newest(device.simassignments.all())),
            *((_("modem"), row.modem_id, row) for row in _newest(device.modemassignments.all())),
            *((_("firmware"), row.firmware_id, row) for row in _newest(device.firmwareassignments.all())),
        ],
    }


def _newest(assignments: QuerySet) -> QuerySet:
    return assignments.order_by("-start_time", "-id")[:MAX_LISTED]


def _draw_charts(
    device: Device, chosen: str, units: dict[str, str], days: int, *, with_alarms: bool
) -> Iterator[tuple[object, str, str]]:
    """Yields each chart's title, its SVG, and the reason if it is empty. `units` has the device's variables."""
    end = timezone.now() + timedelta(minutes=1)
    start = end - timedelta(days=days)
    spans = history.of_device(device, None)
    recent_alarms = device.alarms.filter(time__gte=start) if with_alarms else device.alarms.none()
    markers = list(recent_alarms.order_by("-id").values_list("time", "name")[:MAX_MARKERS])
    for title, names in [(chosen, [chosen]), *CHARTS.items()]:
        if lines := {name: history.chart(spans, name, start, end, CHART_POINTS) for name in names if name in units}:
            unit = units[next(iter(lines))]
            svg = charts.draw(lines, start, end, timezone.get_default_timezone(), unit, markers=markers)
            why_empty = "" if any(lines.values()) else notices.of_empty_chart(spans, names, start)["message"]
            yield title, svg, why_empty
