"""Stage 6. Runs the rule groups, and notes whether each pump runs. Recomputed and imported packets pass by."""

from django.utils import timezone

from apps.commands import pumps
from apps.pipeline.cargo import Cargo
from apps.rules.evaluation import Observation, evaluate
from apps.rules.timeliness import Timing


def run(cargo: Cargo) -> None:
    observations = [
        Observation(cause, ticket.device_id, ticket.device_time, ticket.stream_time, ticket.clock_flagged, values)
        for ticket, cause, values in zip(cargo.tickets, cargo.causes, cargo.values, strict=True)
        if not (ticket.recompute or ticket.imported)
    ]
    timings = evaluate(observations, timezone.now())
    reports = []
    for seen, timing in zip(observations, timings, strict=True):
        how = timing is Timing.LIVE, timing is not Timing.OUT_OF_ORDER
        reports.append(pumps.Report(seen.device_id, seen.time, seen.received, *how, seen.values.get("STATUS")))
    pumps.hear(reports)
