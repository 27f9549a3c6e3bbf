"""Stage 2. Applies the CT ratio, then each variable's gain and offset, as the stream's recipe has them."""

from apps.pipeline import buffer
from apps.pipeline.cargo import Cargo


def run(cargo: Cargo) -> None:
    cargo.keep(buffer.MEASUREMENTS, cargo.calibrated())
