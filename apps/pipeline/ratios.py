"""Decides which ratios have no value for a packet, because their base is noise."""

from collections.abc import Mapping

from apps.telemetry import catalogue, motor

NOISE_AMPS = 1  # Without a nameplate or a run bit, this may be a small motor that draws less than `RUNNING_AMPS`.
CURRENT_RATIOS = ("IRMS_IMB", "PF_TOT", *(f"ITHD{phase}" for phase in catalogue.PHASES))
FUNDAMENTALS = {f"VTHD{phase}": f"VFun{phase}" for phase in catalogue.PHASES}


def without_base(values: Mapping[str, float], rated_amps: float | None) -> set[str]:
    """One live phase is enough for a base, so that the loss of the others shows as an imbalance."""
    names = {ratio for ratio, base in FUNDAMENTALS.items() if base in values and values[base] < motor.DEAD_VOLTS}
    volts = [values[name] for name in motor.VOLTAGES.values() if name in values]
    if volts and max(volts) < motor.DEAD_VOLTS:
        names.add("VRMS_IMB")
    if _is_idle(values, rated_amps):
        names.update(CURRENT_RATIOS)
    return names


def _is_idle(values: Mapping[str, float], rated_amps: float | None) -> bool:
    status = values.get("STATUS")
    run_bit = motor.bit_of(status, motor.rounded_bits(status or 0), 0)
    if run_bit:
        return False
    currents = [values[name] for name in motor.CURRENTS if name in values]
    least = NOISE_AMPS if run_bit is None and not rated_amps else motor.running_amps(rated_amps)
    return bool(currents) and max(currents) <= least
