"""A round: pings every active SIM that has a static address, and records what came of it."""

from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import locks, partitions, sql
from apps.core.envelope import Cause, Fault
from apps.core.publishing import Event, publish
from apps.devices.models import Sim
from apps.heartbeat import connectivity, events, pinging
from apps.heartbeat.models import Connectivity, Heartbeat, Rounds

BLACKOUT = Fault("NO_ANSWERS", "No SIM answers. The fault is more likely ours or the network's than theirs.")
COUNT = """
    INSERT INTO sim_availability AS a (sim_id, day, pings, answered)
    SELECT iccid, %s, 1, (rtt IS NOT NULL)::int FROM unnest(%s::varchar[], %s::float8[]) k(iccid, rtt)
    ON CONFLICT (sim_id, day) DO UPDATE
    SET pings = a.pings + 1, answered = a.answered + excluded.answered, update_time = statement_timestamp()
"""


def run(now: datetime) -> None:
    period = settings.QAPU_HEARTBEAT_PERIOD_MS / 1000
    with locks.for_session(locks.Lock.HEARTBEAT) as is_ours:
        last = Rounds.objects.first()
        if not is_ours or (last and abs(now - last.start_time).total_seconds() < period / 2):  # a tick came twice
            return
        this = last or Rounds()
        this.start_time = now
        pinged = Sim.objects.filter(status=Sim.Status.ACTIVE).exclude(static_ip=None)
        Connectivity.objects.exclude(sim=None).exclude(sim__in=pinged).delete()
        sims = {str(address): iccid for iccid, address in pinged.values_list("iccid", "static_ip")}
        try:
            answered = pinging.ping_all(list(sims), settings.QAPU_OFFLINE_TIMEOUT_MS / 1000, spread=period / 2)
        except Fault as fault:
            _note(this, events.Unable, fault)
        else:
            trips = {
                iccid: 1000 * answered[address] if address in answered else None for address, iccid in sims.items()
            }
            _record(this, trips)


@transaction.atomic
def _record(this: Rounds, trips: dict[str, float | None]) -> None:
    now = this.start_time
    partitions.ensure([Heartbeat], [now])
    columns = {"sim_id": "varchar", "rtt_ms": "float8", "create_time": "timestamptz"}
    sql.copy(Heartbeat, columns, ((iccid, trip, now) for iccid, trip in trips.items()))
    were_well = Connectivity.objects.filter(failures=0, answer_time__isnull=False).exclude(sim=None)
    if all(trip is None for trip in trips.values()) and were_well.count() > 1:
        _note(this, events.Blackout, BLACKOUT)
        return
    this.problem = ""
    this.save()
    if trips:
        sql.execute(COUNT, [timezone.localdate(now), *sql.columns(trips.items())])
        connectivity.after_pings(trips, now)


@transaction.atomic
def _note(this: Rounds, event_type: type[Event], fault: Fault) -> None:
    if this.problem != fault.error.message:
        publish(event_type(Cause(), fault.error))
    this.problem = fault.error.message
    this.save()
