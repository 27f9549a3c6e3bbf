"""Stage 5. Counts the values in their local day, and keeps each device's latest ones."""

from apps.pipeline.cargo import Cargo
from apps.telemetry import days, latest


def run(cargo: Cargo) -> None:
    new, recomputed = cargo.samples(cargo.values)
    days.add(new)
    latest.add(new, flagged={ticket.stream_id for ticket in cargo.tickets if ticket.clock_flagged})
    days.replay({(sample.device_id, sample.time) for sample in recomputed})
