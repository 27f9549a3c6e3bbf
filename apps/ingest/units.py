"""Units as files spell them. Pint converts; it is large, so only a process that reads a file loads it."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pint import Unit

# Pint counts a VA as a watt and has no var. With dimensions of their own, neither passes for active power.
DEFINITIONS = ("var = [reactive]", "varh = var * hour", "voltamp = [apparent]", "voltamph = voltamp * hour")
# These count as units in any letter case and anywhere in a heading. Where only case differs, the later one wins.
SYMBOLS = (
    "mW W kW MW hp mWh Wh kWh MWh GWh kJ MJ GJ var kvar Mvar varh kvarh Mvarh mV V kV volt volts mA A kA amp amps Hz"
    " Pa hPa kPa MPa mbar bar psi atm inHg mmHg mH2O mm cm m inch inches ft feet m/s km/h kph mph knot knots kt"
    " l/s l/min l/h liter liters litre K kelvin celsius fahrenheit degree degrees rad % percent"
    " s sec seconds minutes h hr hours"
)
SPELLINGS = {symbol: symbol for symbol in SYMBOLS.split()} | {
    **dict.fromkeys(("C", "°C", "oC", "degC", "degreesC", "santigrat"), "degC"),
    **dict.fromkeys(("F", "°F", "oF", "degF", "degreesF"), "degF"),
    **dict.fromkeys(("°", "deg", "derece"), "degree"),
    **dict.fromkeys(("kmh", "km/sa", "km/saat"), "km/h"),
    **dict.fromkeys(("m3/h", "m3/sa", "m3/saat"), "m**3/h"),
    **dict.fromkeys(("lps", "lt/s", "lt/sn", "l/sn"), "l/s"),
    **dict.fromkeys(("lpm", "lt/dk", "l/dk"), "l/min"),
    **dict.fromkeys(("%RH", "RH%"), "%"),
    **dict.fromkeys(("dk", "dakika"), "min"),
    **dict.fromkeys(("sn", "saniye"), "s"),
    **dict.fromkeys(("sa", "saat"), "h"),
    **{"VA": "voltamp", "kVA": "kvoltamp", "MVA": "Mvoltamp", "VAh": "voltamph", "kVAh": "kvoltamph"},
    **{"watt": "W", "watts": "W", "amper": "A", "mb": "mbar", "mSS": "mH2O", "m/sn": "m/s", "kts": "knot"},
    **{"in": "inch", "gpm": "gallon/min", "m3": "m**3", "l": "liter", "lt": "liter"},
}
ANY_CASE = {spelling.lower(): unit for spelling, unit in SPELLINGS.items()}


@dataclass(frozen=True)
class Conversion:
    factor: float = 1
    offset: float = 0

    @property
    def changes_values(self) -> bool:
        return self.factor != 1 or self.offset != 0

    def __call__(self, value: float) -> float:
        if not self.changes_values:
            return value
        return round(value * self.factor + self.offset, 9)  # Otherwise 68 °F would be 20.000000000000004 °C.


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in DEFINITIONS:
        registry.define(definition)
    return registry


def common(text: str) -> str | None:
    """Returns Pint's name for a usual spelling of a unit."""
    bare = unicodedata.normalize("NFKC", text).replace(" ", "").replace("^", "")
    return SPELLINGS.get(bare) or ANY_CASE.get(bare.lower())


@cache
def _parse(text: str) -> "Unit | None":
    expression = common(text) or re.sub(r"(?<=m)([23])\b", r"**\1", text)
    if not re.fullmatch(r"[^\d*^]*((\*\*|\^)-?\d[^\d*^]*)*", expression):  # Pint would evaluate any arithmetic.
        return None
    attempts = [expression]
    if len(expression) > 4:  # In a short symbol, such as mW or MW, case matters.
        attempts.append(expression.lower())
    for attempt in attempts:
        try:
            return _registry().parse_units(attempt)
        except Exception:  # Pint's parser raises errors of many kinds for text that is not a unit.
            continue
    return None


def is_unit(text: str) -> bool:
    return _parse(text) is not None


@cache
def conversion(source: str, target: str) -> Conversion | None:
    """Returns None unless both are units of the same quantity."""
    if source == target:
        return Conversion()
    units = _parse(source), _parse(target)
    registry = _registry()
    # Root units distinguish an angle from a percentage, although neither has a dimension.
    if None in units or registry.get_root_units(units[0])[1] != registry.get_root_units(units[1])[1]:
        return None
    zero, one = (registry.convert(value, *units) for value in (0.0, 1.0))
    return Conversion(float(f"{one - zero:.13g}"), round(zero, 11))
