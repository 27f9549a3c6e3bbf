"""The admin's front page: what needs attention, each linked to its list."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.apps import apps
from django.db.models import Model, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.actions import alarms
from apps.actions.models import Alarm
from apps.commands import lockouts
from apps.commands.models import Lockout, Pump
from apps.console.admin.devices import filter_by_state
from apps.console.trace import STAGE_LABELS
from apps.core.admin_base import changelist_url
from apps.core.models import DeadLetter, LoggedEvent, Topic
from apps.core.publishing import CATALOGUE
from apps.devices.models import Device
from apps.heartbeat.models import Connectivity
from apps.ingest.models import RefusedPacket
from apps.observer import health
from apps.observer.models import PERMANENT_FAILED, PipelineRun
from apps.pipeline import backlog
from apps.telemetry import recutting
from apps.telemetry.models import RawPacket

MAX_LISTED = 8


class Tile(NamedTuple):
    """A figure that links to a model's list. Only those who may view the model see it."""

    label: str
    value: object
    model: type[Model]
    query: dict[str, str] = {}
    is_bad: bool = False

    @property
    def url(self) -> str:
        return changelist_url(self.model, **self.query)


def _problem_tile(label: str, rows: QuerySet, model: type[Model] | None = None, **query: str) -> Tile:
    count = rows.count()
    return Tile(label, count, model or rows.model, query, is_bad=count > 0)


def _fleet_tiles(open_alarms: QuerySet[Alarm], stopping: QuerySet[Pump]) -> list[Tile]:
    devices = Device.objects.all()
    return [
        Tile(_("Reporting"), filter_by_state(devices, "reporting").count(), Device, {"state": "reporting"}),
        Tile(_("Pumps running"), filter_by_state(devices, "running").count(), Device, {"state": "running"}),
        _problem_tile(_("Silent"), filter_by_state(devices, "silent"), state="silent"),
        _problem_tile(_("Offline"), Connectivity.objects.filter(state="offline"), state__exact="offline"),
        _problem_tile(_("Stops not confirmed"), stopping, stop="pending"),
        _problem_tile(_("Open alarms"), open_alarms, state="open"),
        _problem_tile(_("Lock-outs"), Lockout.objects.filter(clear_time=None), clear_time__isempty="1"),
    ]


def _pipeline_tiles(now: datetime) -> list[Tile]:
    lag = health.lag(now)
    free_share = health.free_share()
    archive = apps.get_model("ops.Archive")  # The console may not import the ops app, which is in the same layer.
    tiles = [
        Tile(_("Lag"), f"{lag.total_seconds():.0f} s", PipelineRun, is_bad=lag > health.LONGEST_LAG),
        Tile(_("Pending"), backlog.pending(now), RawPacket),
        _problem_tile(_("Failed packets"), backlog.parked(), PipelineRun, terminal_status__exact=PERMANENT_FAILED),
        _problem_tile(_("Dead letters"), DeadLetter.objects.all()),
        _problem_tile(_("Refused in 24 h"), RefusedPacket.objects.filter(create_time__gt=now - timedelta(days=1))),
        Tile(_("Free disk"), f"{free_share:.0%}", archive, is_bad=free_share < health.LEAST_FREE_SHARE),
    ]
    if progress := recutting.progress():
        tiles.append(Tile(_("Windows rebuilt"), f"{progress.percent}%", PipelineRun))
    return tiles


def fill(request: AdminRequest, context: dict[str, object]) -> dict[str, object]:
    now = timezone.now()
    open_alarms = alarms.open_alarms(request.user)
    stopping = Pump.objects.exclude(stop_since=None).select_related("station__device").order_by("stop_since")
    rows = [_fleet_tiles(open_alarms, stopping), _pipeline_tiles(now)]
    alerts = LoggedEvent.objects.filter(topic=Topic.ALERTS, create_time__gt=now - timedelta(7)).order_by("-create_time")
    tick = health.last_tick()
    return context | {
        "title": _("Overview"),
        "rows": [[tile for tile in tiles if staff.has_view_permission(request.user, tile.model)] for tiles in rows],
        "has_devices": Device.objects.exists(),
        "ticks_stopped": not tick or now - tick > health.LONGEST_LAG,
        "alarms": alarms.with_pump_state(open_alarms).select_related("device").order_by("-id")[:MAX_LISTED],
        "stopping": stopping[:MAX_LISTED],
        "restored": lockouts.open_after_restore().first(),
        "stage_times": {STAGE_LABELS.get(name, name): timing for name, timing in health.stage_times(now).items()},
        "alerts": [
            (alert, CATALOGUE[alert.event].meaning if alert.event in CATALOGUE else alert.event)
            for alert in alerts[:MAX_LISTED]
        ],
    }
