"""The admin's front page: what needs a person now, each with its next step. Its number of queries is fixed."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.actions import alarms, wording
from apps.actions.models import Alarm
from apps.commands import lockouts
from apps.commands.models import STOP, Command, Lockout, Pump, Reason
from apps.console import tiles, visits_page
from apps.core.admin_base import changelist_url
from apps.core.admin_devices import name_of
from apps.core.models import LoggedEvent, Topic
from apps.core.publishing import CATALOGUE
from apps.devices.models import Device
from apps.ingest import advice, refusals
from apps.ingest.models import RefusedPacket
from apps.observer import health
from apps.rules.models import RuleEvent

MAX_LISTED = 8


class Section(NamedTuple):
    """The first rows of one kind of need. The template `console/needs/<kind>.html` shows a row."""

    kind: str
    title: str
    rows: Sequence[object]
    total: int
    url: str | None

    @property
    def template(self) -> str:
        return f"console/needs/{self.kind}.html"


def _list_url(user: User, rows: QuerySet, **query: str) -> str | None:
    return changelist_url(rows.model, **query) if staff.has_view_permission(user, rows.model) else None


def _stops(user: User) -> Section:
    stops = Command.objects.filter(device=OuterRef("station__device"), command=STOP).order_by("-id")
    pumps = Pump.objects.exclude(stop_since=None).select_related("station__device").order_by("stop_since")
    shown = pumps.annotate(reason=Subquery(stops.values("reason")[:1]))[:MAX_LISTED]
    rows = [{"pump": pump, "reason": Reason(pump.reason).label if pump.reason else ""} for pump in shown]
    url = _list_url(user, pumps, stop="pending")
    return Section("stop", _("Stops that did not get through"), rows, pumps.count(), url)


def _lockouts(user: User) -> Section:
    """Those after a restored backup cover the whole fleet, and have one banner."""
    causes = Alarm.objects.filter(device=OuterRef("station__device"), name=OuterRef("note")).order_by("-id")
    locked = Lockout.objects.filter(clear_time=None).exclude(kind=Lockout.Kind.RESTORE)
    shown = locked.select_related("station__device", "created_by").annotate(alarm_id=Subquery(causes.values("id")[:1]))
    rows = list(shown.order_by("clears_itself", "-id")[:MAX_LISTED])
    url = _list_url(user, locked, clear_time__isempty="1")
    return Section("lockout", _("Lock-outs in force"), rows, locked.count(), url)


def _alarms(user: User) -> Section:
    waiting = alarms.open_alarms(user).filter(acknowledge_time=None)
    shown = list(alarms.with_pump_state(waiting).select_related("device").order_by("-id")[:MAX_LISTED])
    results = dict(RuleEvent.objects.filter(pk__in=[alarm.pk for alarm in shown]).values_list("pk", "rules"))
    units = wording.units_of([rule for rules in results.values() for rule in rules])
    rows = [
        {"alarm": alarm, "readings": wording.describe_readings(results.get(alarm.pk, []), units, is_reset=False)}
        for alarm in shown
    ]
    url = _list_url(user, waiting, state="unacknowledged")
    return Section("alarm", _("Alarms that nobody has acknowledged"), rows, waiting.count(), url)


def _refusals(user: User) -> Section:
    packets = refusals.unresolved(timezone.now())
    shown = advice.with_names(packets).order_by("-id")[:MAX_LISTED]
    rows = [{"packet": packet, "advice": advice.for_user(packet, user)} for packet in shown]
    url = _list_url(user, packets, state="unresolved")
    return Section("refusal", _("Devices that are being refused"), rows, packets.count(), url)


def _visits(user: User) -> Section:
    due = visits_page.due(user)
    return Section("visit", _("Visits that are due"), due[:MAX_LISTED], len(due), reverse("visits"))


SECTIONS = [(Device, _stops), (Lockout, _lockouts), (Alarm, _alarms), (RefusedPacket, _refusals), (Device, _visits)]


def _alerts(now: datetime) -> list[tuple[LoggedEvent, str]]:
    alerts = LoggedEvent.objects.filter(topic=Topic.ALERTS, create_time__gt=now - timedelta(days=7))
    shown = alerts.annotate(device_name=name_of("device_id")).order_by("-create_time")[:MAX_LISTED]
    return [(alert, CATALOGUE[alert.event].meaning if alert.event in CATALOGUE else alert.event) for alert in shown]


def fill(request: AdminRequest, context: dict[str, object]) -> dict[str, object]:
    now, user = timezone.now(), request.user
    sections = [build(user) for model, build in SECTIONS if staff.has_view_permission(user, model)]
    tick = health.last_tick()
    return context | {
        "title": _("Overview"),
        "may_see_needs": bool(sections),
        "sections": [section for section in sections if section.rows],
        "fleet_tiles": tiles.visible(tiles.of_fleet(user), user),
        "problem_tiles": [tile for tile in tiles.visible(tiles.of_health(now), user) if tile.is_bad],
        "has_devices": Device.objects.exists(),
        "ticks_stopped": not tick or now - tick > health.LONGEST_LAG,
        "restored": lockouts.open_after_restore().first(),
        "alerts": _alerts(now),
    }
