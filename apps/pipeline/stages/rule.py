"""Stage 6. Runs the rule groups. A packet that is being recomputed has had its turn, and raises no alarm."""

from django.utils import timezone

from apps.pipeline.cargo import Cargo
from apps.rules.evaluation import Observation, evaluate


def run(cargo: Cargo) -> None:
    observations = [
        Observation(cause, ticket.device_id, ticket.device_time, ticket.stream_time, ticket.clock_flagged, values)
        for ticket, cause, values in zip(cargo.tickets, cargo.causes, cargo.values, strict=True)
        if not ticket.recompute
    ]
    evaluate(observations, timezone.now())
