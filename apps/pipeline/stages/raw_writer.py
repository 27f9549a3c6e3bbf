"""Stage 3. Stores the calibrated values in the `measurements` tables."""

from apps.pipeline.cargo import Cargo
from apps.telemetry import store


def run(cargo: Cargo) -> None:
    new, recomputed = cargo.samples(cargo.measurements)
    store.MEASURED.write(new)
    store.MEASURED.replace(recomputed)
