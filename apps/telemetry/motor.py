"""Reads what one packet shows of a motor: whether it runs, which phases it has, and which relays have tripped."""

import struct
from collections.abc import Collection, Mapping

import msgspec

RUNNING = "running"
PHASE_BITS = {"phase_r": 1, "phase_s": 2, "phase_t": 3}
RELAY_BITS = {"thermal_relay": 5, "motor_protection": 6}
VOLTAGES = {"phase_r": "VRMS_R", "phase_s": "VRMS_S", "phase_t": "VRMS_T"}
CURRENTS = ("IRMS_R", "IRMS_S", "IRMS_T")
RUNNING_AMPS = 5  # for a motor whose nameplate is not known
DEAD_VOLTS = 50
FLOAT32_BITS = 24


class Motor(msgspec.Struct, gc=False):
    is_running: bool | None = None
    has_state: bool = False  # The packet has a STATUS or a running current, so it replaces what was known.
    phases: dict[str, bool] = {}  # whether each phase is present, if the packet reports it
    tripped: list[str] = []
    bits: dict[int, int] = {}  # where the other readings or a failed input overrule STATUS


def rounded_bits(number: float) -> int:
    """Return how many low bits of a register are unknown. The firmware keeps it in a float32, which has only 24."""
    if abs(number) < 2**FLOAT32_BITS or struct.unpack("f", struct.pack("f", number))[0] != number:
        return 0
    return int(abs(number)).bit_length() - FLOAT32_BITS


def bit_of(status: float | None, unknown_bits: int, number: int) -> int | None:
    if status is None or number < unknown_bits:
        return None
    return int(status) >> number & 1


def running_amps(rated_amps: float | None) -> float:
    return rated_amps / 10 if rated_amps else RUNNING_AMPS


def read(
    values: Mapping[str, float], unknown_bits: int, rated_amps: float | None, failed_inputs: Collection[str]
) -> Motor:
    status = values.get("STATUS")
    motor = Motor()

    least = running_amps(rated_amps)
    currents = [values[name] for name in CURRENTS if name in values]
    has_current = sum(current > least for current in currents) >= 2
    run_bit = None if RUNNING in failed_inputs else bit_of(status, unknown_bits, 0)
    motor.has_state = status is not None or has_current
    if has_current or run_bit is not None:
        motor.is_running = has_current or bool(run_bit)
    elif RUNNING in failed_inputs and len(currents) >= 2:
        motor.is_running = False
        motor.has_state = True
    if run_bit is None and motor.is_running is not None:
        motor.bits[0] = int(motor.is_running)

    for name, number in PHASE_BITS.items():
        bit = bit_of(status, unknown_bits, number)
        volts = values.get(VOLTAGES[name])
        if name in failed_inputs:
            motor.bits[number] = 1
        elif bit is not None or volts is not None:
            motor.phases[name] = bit != 0 and (volts is None or volts >= DEAD_VOLTS)
            if bit is None and status is not None:
                motor.bits[number] = int(motor.phases[name])

    for name, number in RELAY_BITS.items():
        if name in failed_inputs:
            motor.bits[number] = 0
        elif bit_of(status, unknown_bits, number):
            motor.tripped.append(name)
    return motor
