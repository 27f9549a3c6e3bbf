"""Updates the state of each connection, and publishes the changes."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from apps.core import sql
from apps.core.envelope import Cause, Context
from apps.core.publishing import publish, publish_all
from apps.devices.models import Device, SimAssignment
from apps.heartbeat import events
from apps.heartbeat.models import Connectivity

State = Connectivity.State
COLUMNS = ["sim_id", "state", "since", "failures", "rtt_ms", "answer_time"]


def of_device(device: Device) -> Connectivity | None:
    """The state of the device's MQTT session if it has had one, or else that of its SIM."""
    sims = SimAssignment.objects.filter(device=device, end_time=None).values("sim")
    connections = Connectivity.objects.filter(Q(device=device) | Q(sim__in=sims))
    return connections.order_by(F("device").asc(nulls_last=True)).first()


def record_pings(round_trips: Mapping[str, float | None], now: datetime) -> None:
    stored = {row[0]: row for row in sql.fetch(f"SELECT {', '.join(COLUMNS)} FROM connectivity_state")}
    rows, changes = [], {}
    for iccid, rtt_ms in round_trips.items():
        _, old, since, failures, _, answer_time = stored.get(iccid) or (iccid, State.UNKNOWN.value, now, 0, None, None)
        if rtt_ms is None:
            failures += 1
            new = State.OFFLINE.value if failures >= settings.QAPU_OFFLINE_CONSECUTIVE_FAIL_COUNT else old
        else:
            failures, answer_time = 0, now
            new = (State.DEGRADED if rtt_ms > settings.QAPU_DEGRADED_RTT_MS else State.ONLINE).value
        if new != old:
            since = now
            changes[iccid] = old, new
        rows.append((iccid, new, since, failures, rtt_ms, answer_time))
    sql.upsert(Connectivity, COLUMNS, rows, key=["sim_id"])
    publish_all(_events_of_pings(changes))


@transaction.atomic
def record_session(device_id: str, *, is_connected: bool) -> None:
    """The MQTT broker reports that a device's session has begun or ended."""
    if not (device := Device.objects.filter(pk=device_id).first()):
        return
    now = timezone.now()
    new = State.ONLINE if is_connected else State.OFFLINE
    row, _ = Connectivity.objects.get_or_create(device=device, defaults={"state": State.UNKNOWN, "since": now})
    if row.state != new:
        publish(_event(device, None, row.state, new.value))
        row.state, row.since = new, now
        row.save()


def _events_of_pings(changes: Mapping[str, tuple[str, str]]) -> Iterator[events.ConnectivityChanged]:
    holders = SimAssignment.objects.filter(sim__in=changes, end_time=None).select_related("device")
    devices = {row.sim_id: row.device for row in holders}
    by_mqtt = set(Connectivity.objects.filter(device__in=devices.values()).values_list("device", flat=True))
    for iccid, (old, new) in changes.items():
        device = devices.get(iccid)
        if device and device.pk in by_mqtt:  # The device's state follows its MQTT session, and not its SIM.
            device = None
        yield _event(device, iccid, old, new)


def _event(device: Device | None, iccid: str | None, old: str, new: str) -> events.ConnectivityChanged:
    """The owner is notified when a connection is lost or back, but not when it is slow or seen for the first time."""
    notify = bool(device and device.notify_offline) and State.OFFLINE in (old, new) and old != State.UNKNOWN
    cause = Cause(Context(device.pk if device else None, iccid=iccid))
    return events.ConnectivityChanged(cause, old=old, new=new, source="ping" if iccid else "mqtt", notify=notify)
