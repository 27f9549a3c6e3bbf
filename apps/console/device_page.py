"""What a device's page shows."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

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

SPANS = {"1": _("Day"), "7": _("Week"), "30": _("Month"), "365": _("Year")}
CHARTS = {
    _("Voltage"): ["VRMS_R", "VRMS_S", "VRMS_T"],
    _("Current"): ["IRMS_R", "IRMS_S", "IRMS_T"],
    _("Air temperature"): ["AT", "AT_Dew"],
    _("Air humidity"): ["AH"],
}
HEADLINES = {"VRMS_A": _("Voltage"), "IRMS_A": _("Current"), "P_TOT": _("Power"), "AT": _("Air temperature")}
SHOWN_APART = (Reason.LOCKED_OUT, Reason.INACTIVE)
LISTED, MARKS = 8, 200


def context(device: Device, query: Mapping[str, Any], with_alarms: bool) -> dict[str, Any]:
    newest = latest.load([device.pk])[device.pk]
    units = dict(Variable.objects.filter(name__in=newest).values_list("name", "unit"))
    values = {
        name: {"value": entry[1], "unit": units.get(name, ""), "time": datetime.fromtimestamp(entry[0], UTC)}
        for name, entry in sorted(newest.items())
    }
    days, chosen = query["days"] if query.get("days") in SPANS else "1", query.get("variable", "")
    wanted = ({chosen: [chosen]} if chosen in newest else {}) | CHARTS
    pump = overview.of([device.pk], timezone.now()).get(device.pk)
    return {
        "device": device,
        "owner": ownership.owner_of(device),
        "people": device.authorities.select_related("user"),
        "notices": notices.of_device(device, device.owned_since, None),
        "placement": device.placements.filter(end_time=None).first(),
        "pump": pump,
        "obstacles": [each for each in (pump.blocked_by if pump else []) if each.reason not in SHOWN_APART],
        "connection": connectivity.of_device(device),
        "lockouts": lockouts.of_device(device.pk),
        "has_ledger": Head.objects.filter(device=device).exists(),
        "headlines": [(label, values[name]) for name, label in HEADLINES.items() if name in values],
        "values": values,
        "status": dictionary.set_bits(device, int(newest["STATUS"][1])) if "STATUS" in newest else [],
        "faults": latest.standing_faults(device.pk, newest),
        "spans": SPANS,
        "days": days,
        "chosen": chosen if chosen in newest else "",
        "charts": list(_charts(device, wanted, {name: units.get(name, "") for name in newest}, int(days), with_alarms)),
        "alarms": alarms.with_pump_state(device.alarms.order_by("-id"))[:LISTED],
        "commands": device.commands.select_related("requested_by").order_by("-id")[:LISTED],
        "groups": bindings.groups_of([device.pk])[device.pk],
        "idle_groups": RuleGroup.objects.filter(stations__device=device, is_active=False),
        "successor": stations.successors([device.pk]).get(device.pk),
        "schedules": Automation.objects.filter(station__device=device, is_active=True),
        "parts": [
            (label, getattr(row, f"{part}_id"), row)
            for part, label in (("sim", _("SIM")), ("modem", _("modem")), ("firmware", _("firmware")))
            for row in getattr(device, f"{part}assignments").order_by("-start_time", "-id")[:LISTED]
        ],
    }


def _charts(
    device: Device, wanted: Mapping[Any, list[str]], units: dict[str, str], days: int, with_alarms: bool
) -> Iterator[tuple[Any, str, str]]:
    end = timezone.now() + timedelta(minutes=1)
    start, spans = end - timedelta(days), history.of_device(device, None)
    marked = device.alarms.filter(time__gte=start) if with_alarms else device.alarms.none()
    marks = list(marked.order_by("-id").values_list("time", "name")[:MARKS])
    for title, names in wanted.items():
        if lines := {name: history.chart(spans, name, start, end, 700) for name in names if name in units}:
            yield (
                title,
                charts.draw(lines, start, end, timezone.get_default_timezone(), units[next(iter(lines))], marks=marks),
                "" if any(lines.values()) else notices.of_empty_chart(spans, names, start)["message"],
            )
