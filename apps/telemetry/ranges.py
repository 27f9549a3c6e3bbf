"""The range outside which no working sensor reports. Each is wide, so that a real fault still reaches the rules."""

from collections.abc import Iterable, Mapping
from math import inf

from apps.telemetry import catalogue

Range = tuple[float, float]
Table = tuple[tuple[str, float | None, float | None], ...]  # a variable or family, its lowest and its highest value


def _each(names: str, lowest: float, highest: float) -> dict[str, Range]:
    return dict.fromkeys(names.split(), (float(lowest), float(highest)))


# Most lower limits are under zero, where noise or an offset puts the reading of a dead phase or a dry pipe.
BUILT_IN = {
    **_each("V", -60_000, 60_000),
    **_each("VRMS VFun VHarm", -90, 40_000),
    **_each("FQ", -10, 500),
    **_each("I IP", -150_000, 150_000),
    **_each("IRMS IFun IHarm", -10, 60_000),
    **_each("P Q S PFUN PHARM QFUN QHARM FUNVA", -1e9, 1e9),
    **_each("PF", -2, 2),
    **_each("T_Pump", 0, 600_000),
    **_each("PCB_T B_T", -60, 150),
    **_each("PCB_H AH SM B_SOC", -10, 120),
    **_each("B_IV", -1, 100),
    **_each("B_AC B_IC B_FC", -1e6, 1e6),
    **_each("RSSI", -150, 255),
    **_each("B_CS ConnTime MCC MNC TAC LAC Cell_ID WDS", -1, 1e12),
    **_each("Firmware_ID FOTA_Download_Status FOTA_Download_Time", -1e12, 1e12),
    **_each("AT", -80, 70),
    **_each("ST", -60, 80),
    **_each("AP", 300, 1200),
    **_each("UV", -1, 50),
    **_each("R", 0, 30_000),
    **_each("RA", 0, 3000),
    **_each("R_TOT RA_TOT WP_CNT", 0, 1e9),
    **_each("WS WGS", -5, 120),
    **_each("WD", -360, 720),
    **_each("WP WPIN WPOUT", -10, 600),
    **_each("WP_DEV", 0, 600),
    **_each("WP_SLOPE", -1e6, 1e6),
    **_each("WFIN WFOUT", -900, 50_000),
    **_each("WATER_TOT", 0, 1e12),
    **_each("WL", -900, 5000),
    **_each("Latitude", -90, 90),
    **_each("Longitude", -180, 360),
    **_each("Altitude", -500, 9000),
}
# What a pump's protections must be able to see, by unit. No edit may make a sensor fault of it.
PROTECTED = {"V": (0, 1000), "A": (0, 20_000), "Hz": (0, 100)}


def can_have_range(name: str) -> bool:
    """A register holds bits, and a meter's energy is checked against the device's highest power."""
    entry = catalogue.ALL.get(name)
    return name not in catalogue.REGISTERS and (entry is None or entry.unit not in ("kWh", "kvarh"))


def protected(name: str) -> Range | None:
    entry = catalogue.MEASURED.get(name)
    return PROTECTED.get(entry.unit) if entry and entry.segment in ("voltage", "current") else None


def table(edits: Iterable[tuple[str, float | None, float | None]]) -> Table:
    """Return the built-in ranges with staff's edits, in which None leaves a limit as it is."""
    limits: dict[str, tuple[float | None, float | None]] = dict(BUILT_IN)
    for name, lowest, highest in edits:
        before = limits.get(name, (None, None))
        limits[name] = (before[0] if lowest is None else lowest, before[1] if highest is None else highest)
    return tuple((name, *limits[name]) for name in sorted(limits))


def by_variable(rows: Table) -> Mapping[str, Range]:
    """A family's range applies to each of its members, except where a member has a limit of its own."""
    found: dict[str, Range] = {}
    for name, lowest, highest in sorted(rows, key=lambda row: row[0] not in catalogue.FAMILIES):
        for member in catalogue.FAMILIES.get(name, [name]):
            before = found.get(member, (-inf, inf))
            found[member] = (before[0] if lowest is None else lowest, before[1] if highest is None else highest)
    return found
