"""The figures of the front page and the pipeline's page, each linked to its list."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.apps import apps
from django.db.models import Model, QuerySet
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.models import User
from apps.actions import alarms
from apps.commands.models import Lockout, Pump
from apps.console.admin.devices import filter_by_state
from apps.core.admin_base import changelist_url
from apps.core.models import DeadLetter
from apps.devices.models import Device
from apps.egress.models import Delivery
from apps.fota.models import Rollout
from apps.heartbeat.models import Connectivity
from apps.ingest.models import RefusedPacket
from apps.observer import health
from apps.observer.models import PERMANENT_FAILED, PipelineRun
from apps.pipeline import backlog
from apps.telemetry import recutting
from apps.telemetry.models import RawPacket


class Tile(NamedTuple):
    label: str
    value: object
    model: type[Model]
    query: dict[str, str] = {}
    is_bad: bool = False

    @property
    def url(self) -> str:
        return changelist_url(self.model, **self.query)


def visible(tiles: Iterable[Tile], user: User) -> list[Tile]:
    return [tile for tile in tiles if staff.has_view_permission(user, tile.model)]


def _problem(label: str, rows: QuerySet, model: type[Model] | None = None, **query: str) -> Tile:
    count = rows.count()
    return Tile(label, count, model or rows.model, query, is_bad=count > 0)


def of_fleet(user: User) -> list[Tile]:
    devices = Device.objects.all()
    return [
        Tile(_("Reporting"), filter_by_state(devices, "reporting").count(), Device, {"state": "reporting"}),
        Tile(_("Pumps running"), filter_by_state(devices, "running").count(), Device, {"state": "running"}),
        _problem(_("Silent"), filter_by_state(devices, "silent"), state="silent"),
        _problem(_("Offline"), Connectivity.objects.filter(state="offline"), state__exact="offline"),
        _problem(_("Stops not confirmed"), Pump.objects.exclude(stop_since=None), stop="pending"),
        _problem(_("Open alarms"), alarms.open_alarms(user), state="open"),
        _problem(_("Lock-outs"), Lockout.objects.filter(clear_time=None), clear_time__isempty="1"),
    ]


def of_health(now: datetime) -> list[Tile]:
    """The front page shows those of these that are bad."""
    lag = health.lag(now)
    free_share = health.free_share()
    archive = apps.get_model("ops.Archive")  # The console may not import the ops app, which is in the same layer.
    return [
        Tile(_("Lag"), f"{lag.total_seconds():.0f} s", PipelineRun, is_bad=lag > health.LONGEST_LAG),
        _problem(_("Failed packets"), backlog.parked(), PipelineRun, terminal_status__exact=PERMANENT_FAILED),
        _problem(_("Dead letters"), DeadLetter.objects.all()),
        _problem(_("Failed deliveries"), Delivery.objects.filter(status="failed"), status__exact="failed"),
        _problem(_("Stopped rollouts"), Rollout.objects.filter(status="stopped"), status__exact="stopped"),
        Tile(_("Free disk"), f"{free_share:.0%}", archive, is_bad=free_share < health.LEAST_FREE_SHARE),
    ]


def of_progress(now: datetime) -> list[Tile]:
    refused = RefusedPacket.objects.filter(create_time__gt=now - timedelta(days=1))
    tiles = [Tile(_("Pending"), backlog.pending(now), RawPacket), _problem(_("Refused in 24 h"), refused)]
    if progress := recutting.progress():
        tiles.append(Tile(_("Windows rebuilt"), f"{progress.percent}%", PipelineRun))
    return tiles
