"""A round: pings every active SIM that has a static address, and records the answers."""

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_noop

from apps.core import locks, partitions, sql, ticks
from apps.core.envelope import Cause, Fault
from apps.core.publishing import Event, publish
from apps.devices.models import Sim
from apps.heartbeat import connectivity, events, pinging
from apps.heartbeat.models import Connectivity, Heartbeat, Rounds

BLACKOUT = Fault(
    "NO_ANSWERS", gettext_noop("No SIM answers. The fault is more likely ours or the network's than theirs.")
)
COUNT = """
    INSERT INTO sim_availability AS a (sim_id, day, pings, answered)
    SELECT iccid, %s, 1, (rtt IS NOT NULL)::int FROM unnest(%s::varchar[], %s::float8[]) k(iccid, rtt)
    ON CONFLICT (sim_id, day) DO UPDATE
    SET pings = a.pings + 1, answered = a.answered + excluded.answered, update_time = statement_timestamp()
"""


@shared_task(queue="qapu.heartbeat")
@ticks.tick
def ping() -> None:
    now = timezone.now()
    period = settings.QAPU_HEARTBEAT_PERIOD_MS / 1000
    with locks.for_session(locks.Lock.HEARTBEAT) as is_ours:
        last = Rounds.objects.first()
        if not is_ours or (last and abs(now - last.start_time).total_seconds() < period / 2):  # The tick came twice.
            return
        current = last or Rounds()
        current.start_time = now
        pinged = Sim.objects.filter(status=Sim.Status.ACTIVE).exclude(static_ip=None)
        Connectivity.objects.exclude(sim=None).exclude(sim__in=pinged).delete()
        sims = {str(address): iccid for iccid, address in pinged.values_list("iccid", "static_ip")}
        try:
            answered = pinging.ping_all(list(sims), settings.QAPU_OFFLINE_TIMEOUT_MS / 1000, spread=period / 2)
        except Fault as fault:
            _record_problem(current, events.Unable, fault)
        else:
            round_trips = {sims[address]: 1000 * seconds for address, seconds in answered.items()}
            _record_pings(current, dict.fromkeys(sims.values()) | round_trips)


@transaction.atomic
def _record_pings(current: Rounds, round_trips: dict[str, float | None]) -> None:
    now = current.start_time
    partitions.ensure([Heartbeat], [now])
    columns = ["sim_id", "rtt_ms", "create_time"]
    sql.copy(Heartbeat, columns, ((iccid, rtt_ms, now) for iccid, rtt_ms in round_trips.items()))
    were_answering = Connectivity.objects.filter(failures=0, answer_time__isnull=False).exclude(sim=None)
    if all(rtt_ms is None for rtt_ms in round_trips.values()) and were_answering.count() > 1:
        _record_problem(current, events.Blackout, BLACKOUT)
        return
    current.problem = ""
    current.save()
    if round_trips:
        sql.execute(COUNT, [timezone.localdate(now), *sql.columns(round_trips.items())])
        connectivity.record_pings(round_trips, now)


@transaction.atomic
def _record_problem(current: Rounds, event_type: type[Event], fault: Fault) -> None:
    if current.problem != fault.error.message:
        publish(event_type(Cause(), fault.error))
    current.problem = fault.error.message
    current.save()
