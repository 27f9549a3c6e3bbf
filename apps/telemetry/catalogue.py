"""The variables that Qapu knows from the start. They fill the dictionary and give the value tables their columns."""

from collections.abc import Iterator
from dataclasses import dataclass

PHASES = ("_R", "_S", "_T")
PHASE_ORDER = (*PHASES, "_A", "_TOT")
EXTREMES = ("_MIN", "_MAX")
SUFFIX_MEANINGS = {
    "_R": "phase R",
    "_S": "phase S",
    "_T": "phase T",
    "_A": "average of the phases",
    "_TOT": "total of the phases",
    "_MIN": "lowest in the interval",
    "_MAX": "highest in the interval",
    "": "",
}
GENERIC = "generic"
ENERGIES = ("AE", "RE_G", "RE_L")
WATER_DELTA, WATER_UNKNOWN, WATER_TOTAL, WATER_SENT = "WATER_DELTA", "WATER_UNKNOWN", "WATER_TOT", "WATER_DELTA_SENT"
# An amount that a device sends itself is stored under the second name, and booked under the first once it is checked.
SENT_AMOUNTS = {f"{energy}_DELTA": f"{energy}_DELTA_SENT" for energy in ENERGIES} | {WATER_DELTA: WATER_SENT}
REGISTERS = frozenset({"STATUS", "PUBLISH", "STOP"})
DIRECTIONS = frozenset({"WD"})


@dataclass(frozen=True)
class Entry:
    name: str
    segment: str
    unit: str
    meaning: str
    family: str = ""  # the name without its phase, extreme or index
    is_scaled: bool = False  # by the CT ratio


def _per_phase(segment: str, name: str, unit: str, meaning: str, *, scaled: bool = False) -> Iterator[Entry]:
    for extreme in ("",) if segment == "energy" else ("", *EXTREMES):
        for phase in ("", *PHASE_ORDER):
            full = ", ".join(filter(None, (meaning, SUFFIX_MEANINGS[phase], SUFFIX_MEANINGS[extreme])))
            yield Entry(name + extreme + phase, segment, unit, full, name, scaled)


def _plain(segment: str, **variables: tuple[str, str]) -> Iterator[Entry]:
    return (Entry(name, segment, unit, meaning) for name, (unit, meaning) in variables.items())


def _series(segment: str, name: str, unit: str, meaning: str, parts: dict[str, str]) -> Iterator[Entry]:
    yield Entry(name, segment, unit, meaning, name)
    yield from (Entry(name + suffix, segment, unit, f"{meaning}, {part}", name) for suffix, part in parts.items())


_SENSORS = {str(index): f"sensor {index}" for index in range(10)}
_PRESSURES = {"_I": "now", "_MIN": "lowest", "_MAX": "highest", "_Avg": "average"}

_MEASURED = [
    *_per_phase("voltage", "V", "V", "Voltage"),
    *_per_phase("voltage", "VRMS", "V", "RMS voltage"),
    *_per_phase("voltage", "VFun", "V", "Fundamental voltage"),
    *_per_phase("voltage", "VHarm", "V", "Harmonic voltage"),
    *_series("voltage", "FQ", "Hz", "Frequency", {suffix: SUFFIX_MEANINGS[suffix] for suffix in EXTREMES}),
    *_per_phase("current", "I", "A", "Current", scaled=True),
    *_per_phase("current", "IP", "A", "Peak current", scaled=True),
    *_per_phase("current", "IRMS", "A", "RMS current", scaled=True),
    *_per_phase("current", "IFun", "A", "Fundamental current", scaled=True),
    *_per_phase("current", "IHarm", "A", "Harmonic current", scaled=True),
    *_per_phase("power", "P", "W", "Active power", scaled=True),
    *_per_phase("power", "Q", "var", "Reactive power", scaled=True),
    *_per_phase("power", "S", "VA", "Apparent power", scaled=True),
    *_per_phase("power", "PF", "", "Power factor"),
    *_per_phase("energy", "AE", "kWh", "Active energy", scaled=True),
    *_per_phase("energy", "RE_G", "kvarh", "Lagging reactive energy", scaled=True),
    *_per_phase("energy", "RE_L", "kvarh", "Leading reactive energy", scaled=True),
    *_plain("energy", T_Pump=("min", "Pump run time")),
    *_plain(
        "device",
        PCB_T=("°C", "Board temperature"),
        PCB_H=("%", "Board humidity"),
        B_IV=("V", "Battery voltage"),
        B_AC=("", "Battery average current"),
        B_SOC=("%", "Battery charge"),
        B_CS=("", "Battery charger state"),
        B_IC=("mAh", "Battery remaining capacity"),
        B_FC=("mAh", "Battery full capacity"),
        B_T=("°C", "Battery temperature"),
        RSSI=("-dBm", "Signal strength without its sign: 66 is -66 dBm, and lower is better"),
        ConnTime=("s", "Time to connect"),
        MCC=("", "Mobile country code"),
        MNC=("", "Mobile network code"),
        TAC=("", "Tracking area code"),
        LAC=("", "Location area code"),
        Cell_ID=("", "Cell"),
        WDS=("", "Radio access technology"),
    ),
    *_plain(
        "register",
        STATUS=("", "State register"),
        PUBLISH=("", "States that the owner wants to be notified of"),
        STOP=("", "States on which the device stops the pump"),
    ),
    *_plain(
        "environment",
        AT=("°C", "Air temperature"),
        AH=("%", "Air humidity"),
        AP=("hPa", "Air pressure"),
        UV=("", "UV index"),
        R=("tips", "Rain gauge tips"),
        RA=("mm", "Rain"),
        WS=("m/s", "Wind speed"),
        WGS=("m/s", "Gust speed"),
        WD=("°", "Wind direction"),
    ),
    *_series("environment", "ST", "°C", "Soil temperature", _SENSORS),
    *_series("environment", "SM", "%", "Soil moisture", _SENSORS),
    *_series("water", "WP", "bar", "Water pressure", _PRESSURES),
    *_plain(
        "water",
        WP_CNT=("", "Water pressure, number of samples"),
        WPIN=("bar", "Inlet pressure"),
        WPOUT=("bar", "Outlet pressure"),
        WFIN=("m³/h", "Inlet flow"),
        WFOUT=("m³/h", "Outlet flow"),
        WL=("m", "Water level"),
    ),
    *_plain("location", Latitude=("°", "Latitude"), Longitude=("°", "Longitude"), Altitude=("m", "Altitude")),
    # These were stored before Qapu knew them, so they keep the generic table and the upper case of an unknown name.
    *_per_phase(GENERIC, "PFUN", "W", "Fundamental active power", scaled=True),
    *_per_phase(GENERIC, "PHARM", "W", "Harmonic active power", scaled=True),
    *_per_phase(GENERIC, "QFUN", "var", "Fundamental reactive power", scaled=True),
    *_per_phase(GENERIC, "QHARM", "var", "Harmonic reactive power", scaled=True),
    *_per_phase(GENERIC, "FUNVA", "VA", "Fundamental apparent power", scaled=True),
    *_plain(
        GENERIC,
        WATER_TOT=("m³", "Water meter, running total"),
        WP_DEV=("bar", "Water pressure, deviation"),
        WP_SLOPE=("", "Water pressure, slope"),
        Firmware_ID=("", "Firmware image that was downloaded"),
        FOTA_Download_Status=("", "Result of the download; 1 is success"),
        FOTA_Download_Time=("", "Time that the download took"),
    ),
]
MEASURED = {entry.name: entry for entry in _MEASURED}

_DERIVED = [
    *(MEASURED[name] for name in ("VRMS_A", "IRMS_A", "P_TOT", "Q_TOT", "S_TOT", "PF_TOT")),
    *(MEASURED[f"{energy}_TOT"] for energy in ENERGIES),
    Entry("VRMS_IMB", "voltage", "%", "Voltage imbalance"),
    Entry("IRMS_IMB", "current", "%", "Current imbalance"),
    *(Entry(f"VTHD{phase}", "voltage", "%", f"Voltage distortion, {SUFFIX_MEANINGS[phase]}") for phase in PHASES),
    *(Entry(f"ITHD{phase}", "current", "%", f"Current distortion, {SUFFIX_MEANINGS[phase]}") for phase in PHASES),
    *(
        Entry(f"{name}_DELTA", "energy", MEASURED[name].unit, f"{MEASURED[name].meaning} used", is_scaled=True)
        for name in ENERGIES
    ),
    *(
        Entry(f"{name}_PARTIAL", "energy", "", f"1 where {name}_DELTA lacks a phase or was rejected")
        for name in ENERGIES
    ),
    *(
        Entry(f"{name}_DOUBTED", GENERIC, "", f"1 where the running total of {name} jumped, and is not yet confirmed")
        for name in ENERGIES
    ),
    *(
        Entry(f"{name}_DELTA_SENT", GENERIC, MEASURED[name].unit, f"{name}_DELTA as the device sent it")
        for name in ENERGIES
    ),
    # These two share the energy's table, since that is never purged.
    Entry(WATER_DELTA, "energy", "m³", "Water lifted"),
    Entry(WATER_UNKNOWN, "energy", "", "1 where the water since the previous reading is not known"),
    Entry(WATER_SENT, GENERIC, "m³", "WATER_DELTA as the device sent it"),
    Entry("AT_Dew", "environment", "°C", "Dew point"),
    Entry("R_TOT", "environment", "tips", "Rain gauge tips, running total"),
    Entry("RA_TOT", "environment", "mm", "Rain, running total"),
]
DERIVED = {entry.name: entry for entry in _DERIVED}

ALL = MEASURED | DERIVED
SCALED = frozenset(name for name, entry in ALL.items() if entry.is_scaled)
WEATHER_SENSORS = frozenset(name for name, entry in MEASURED.items() if entry.segment == "environment")
ELECTRICAL = frozenset(
    name for name, entry in MEASURED.items() if entry.segment in ("voltage", "current", "power", "energy")
)
FAMILIES = {
    family: [name for name, entry in MEASURED.items() if entry.family == family]
    for family in dict.fromkeys(entry.family for entry in _MEASURED if entry.family)
}

# The names that an array's elements get, in order
ARRAYS = {name: [name + phase for phase in PHASE_ORDER] for name in MEASURED if f"{name}_TOT" in MEASURED} | {
    "ST": [f"ST{index}" for index in _SENSORS],
    "SM": [f"SM{index}" for index in _SENSORS],
}
_SEVEN_PRESSURES = ["WP_I", "WP_MIN", "WP_MAX", "WP_Avg", "WP_DEV", "WP_SLOPE", "WP_CNT"]
PRESSURE_ARRAYS = {  # by their length, since nothing else shows which firmware sent them
    **{length: _SEVEN_PRESSURES[:length] for length in (1, 2, 3, 4, 7)},
    5: ["WP_MIN", "WP_MAX", "WP_Avg", "WP_I", "WP_CNT"],
}
ALIASES = {"Cell_ID": ["CELLID"], "P": ["WATT"], "Q": ["VAR"], "S": ["VA"]}

MESSAGE_TYPES = (
    "Online",
    "Update",
    "Timed",
    "Interrupt",
    "Alarm",
    "Offline",
    "FOTA_Info",
    "FOTA_Download",
    "FOTA_Burn",
)
REGISTER_BITS = {
    0: "pump running",
    1: "phase R present",
    2: "phase S present",
    3: "phase T present",
    5: "thermal relay fault",
    6: "motor protection fault",
    7: "impossible contactor state",
    8: "external input",
    10: "pressure low",
    11: "pressure high",
    12: "pressure drop",
    13: "pressure rise",
}


def element_names(name: str, length: int) -> list[str]:
    """Return the names of an array's elements. An array whose order is not known gets numbers."""
    known = PRESSURE_ARRAYS.get(length) if name == "WP" else ARRAYS.get(name)
    return known or [f"{name}_{index}" for index in range(length)]
