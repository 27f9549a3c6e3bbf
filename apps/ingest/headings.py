"""What a column of past readings holds, and in which unit or time zone."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError

from apps.devices.models.device import known_zones
from apps.ingest import units
from apps.pipeline.recipe import ENERGY_INPUTS
from apps.spreadsheets import sheets
from apps.spreadsheets.sheets import simplify
from apps.telemetry import dictionary
from apps.telemetry.models import Variable

ROLES = {
    **dict.fromkeys(("time", "timestamp", "datetime", "zaman", "saat", "tarihsaat", "tarihvesaat"), "time"),
    **dict.fromkeys(("date", "day", "tarih", "gun"), "date"),
    **dict.fromkeys(("variable", "degisken"), "variable"),
    **dict.fromkeys(("value", "deger"), "value"),
    **dict.fromkeys(("unit", "units", "birim"), "unit"),
}
# These words say how a logger aggregated its samples.
AGGREGATIONS = ("smp", "avg", "min", "max", "tot", "std", "wvc", "tmx", "tmn", "mean", "average", "total", "sum", "ort")
NO_UNIT = ("", "unitless", "none", "na")
LOCAL = ("", "ts", "local", "localtime", "yerel", "yerelsaat")
CLOCK_FORMAT = re.compile(r"[adghmsty./: -]+|iso ?8601|unix|epoch", re.I)
OFFSET = re.compile(r"(?:(?<![a-z])(?:UTC|GMT)(?![a-z]) ?|(?=[-+]\d\d:?\d\d))(?:([-+]) ?(\d\d?)(?::?(\d\d))?)?", re.I)
TURKISH_TIME = re.compile(r"(?<![a-z])(TSİ|TSI|TRT)(?![a-z])", re.I)
ZONE_NAME = re.compile(r"[A-Za-z]+(/[\w+-]+)+")
ZONE_ABBREVIATION = re.compile(r"(?<![a-z])([CEW]ES?T|[CEMP][SD]T|BST|IST|MSK)(?![a-z])", re.I)
ELECTRICAL = re.compile(r"[km]?(wh?|varh?|vah?)", re.I)
ORDINARY_WORDS = ("in", "deg", "degree", "degrees", "derece", "saat", "hours")
FACTOR = re.compile(r"(?<![a-z])[x\N{MULTIPLICATION SIGN}*/] ?(10+|0[.,]0*1)\b", re.I)
CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-zçğıöşü\d])(?=[A-Z]|[km][A-Z])")
BRACKET = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
TARIFF_BAND = re.compile(r"T\d|\d\.8\.\d|gündüz|puant|gece|day|peak|night", re.I)
WORD = re.compile(r"°?[^\s_,:;°()\[\]\N{EN DASH}-]+|°")


@dataclass(frozen=True)
class Column:
    heading: str
    name: str  # This is a variable, a role, or "" if the column is left out.
    is_mapped: bool = False  # The user has named it with --column.
    unit: str = ""  # It is spelt as in the file.
    convert: units.Conversion = field(default_factory=units.Conversion)
    is_power: bool = False  # `convert` then gives the energy of one hour.
    zone: tzinfo | None = None


def zone_in(text: str) -> tzinfo | None:
    for name in ZONE_NAME.finditer(text):
        if name[0] in known_zones():
            return ZoneInfo(name[0])
    text = re.sub(r"(?<=[a-z])(?=UTC|GMT)", " ", text)
    text = re.sub(r"\b(Z|Zulu)$", "UTC", text)
    if TURKISH_TIME.search(text):
        return ZoneInfo("Europe/Istanbul")
    if not (found := OFFSET.search(text.replace("\N{MINUS SIGN}", "-"))):
        return None
    offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
    if offset > timedelta(hours=14):
        raise ValidationError(f"{text!r} names no real offset from UTC.")
    return timezone(-offset if found[1] == "-" else offset) if offset else UTC


def _is_zone(text: str) -> bool:
    is_named = any(each.fullmatch(text) for each in (OFFSET, TURKISH_TIME, ZONE_ABBREVIATION, ZONE_NAME))
    return is_named or (simplify(text) != "" and simplify(text) in LOCAL)


class HeadingReader:
    def __init__(self, mapped: sheets.ColumnMap, zone: ZoneInfo | None) -> None:
        self.mapped = mapped
        self.given_zone = zone
        self.variables = dictionary.load().variables
        self.names = {simplify(spelling): name for spelling, name in self.variables.items()} | ROLES
        self.units = dict(Variable.objects.values_list("name", "unit"))

    def key(self, heading: object) -> str:
        """Simplifies a heading, and drops a trailing unit or zone if what remains is a known heading."""
        text = str(heading or "")[:200]
        if simplify(text) in self.names:
            return simplify(text)
        for word in reversed(list(WORD.finditer(text))[1:]):
            label, rest = simplify(text[: word.start()]), text[word.start() :]
            if label in self.names and self._may_follow(self.names[label], rest):
                return label
        return simplify(text)

    def _may_follow(self, name: str, text: str) -> bool:
        if name in ("time", "date"):
            return _is_zone(text)
        if name in ROLES.values():
            return name == "value" and bool(units.common(text))
        return bool(units.common(text)) and self._fits(text, name)

    def is_known(self, heading: str, header: Collection[str]) -> bool:
        is_mapped = self.mapped.get(heading, header) is not None
        return not heading or is_mapped or self.key(heading) in self.names or bool(sheets.why_ignored(heading))

    def name_of(self, heading: str, header: Collection[str] = ()) -> str:
        given = self.mapped.get(heading, header)
        text = heading if given is None else given
        if name := ROLES.get(simplify(text)) or self.variables.get(text.upper()) or self.names.get(self.key(text)):
            return name
        if not text or (given is None and sheets.why_ignored(heading)):
            return ""
        raise ValidationError(f"{text!r} is not in the variable dictionary. {mapping_advice(heading)}")

    def column(self, heading: str, header: Collection[str] = (), below: Collection[str] = ()) -> Column:
        """`below` is what the file says of the column elsewhere, such as in a row of units."""
        name = self.name_of(heading, header)
        given = self.mapped.get(heading, header)
        stated = [text for text in (*map(str.strip, BRACKET.findall(heading)), *below) if text]
        words = BRACKET.sub(" ", heading)
        if given and sheets.text_in_brackets(given):  # The user's unit overrules the file's.
            stated = [sheets.text_in_brackets(given)]
            words = ""
        if name in ("time", "date"):
            return Column(heading, name, zone=self._zone(heading, stated, words))
        if name == "value":  # Its unit applies to each row's variable.
            unbracketed = [word for word in WORD.findall(words) if units.common(word)]
            return Column(heading, name, unit=next(iter([*stated, *unbracketed]), ""))
        if not name or name in ROLES.values():
            return Column(heading, name)
        is_own_name = self.variables.get(words.strip().upper()) or self.names.get(simplify(words))
        unbracketed = [] if is_own_name else self._units_in_words(words, name)
        stated = [text for text in stated if simplify(text) not in (*NO_UNIT, *AGGREGATIONS) or units.common(text)]
        if name in ENERGY_INPUTS and given:
            stated = [text for text in stated if not TARIFF_BAND.fullmatch(text)]
        if given and any(self._fits(text, name) for text in (*stated, *unbracketed)):  # Other brackets are remarks.
            stated = [text for text in stated if units.is_unit(text) or FACTOR.search(text)]
        column = Column(heading, name, is_mapped=given is not None)
        found = [self._with_unit(column, text) for text in (*stated, *unbracketed)]
        if len({(each.convert, each.is_power) for each in found}) > 1:
            raise ValidationError(
                f"The file gives {heading!r} several units: {', '.join(each.unit for each in found)}."
                f' Say which is right, as in --column "{heading}={name} ({found[0].unit})".'
            )
        return found[0] if found else column

    def _units_in_words(self, text: str, name: str) -> list[str]:
        """Returns the words of a heading that are its unit, as in `Active energy Wh`, `wh_r` and `Temp_F_Avg`."""
        if factor := FACTOR.search(text):
            return [factor[0]]
        if not self.units[name]:
            return []
        words = WORD.findall(text)
        while words and (words[-1].lower() in AGGREGATIONS or words[-1].isdigit()):
            words.pop()
        last, others = self._last_unit(words, name)
        if not last and (letters := [word for word in others if word in ("F", "K") and self._fits(word, name)]):
            return [letters[0], self.units[name]]  # Only the user can tell `Temp F outside` from `Probe F top`.
        # Elsewhere a single letter is a phase, and a word such as `in` is just a word.
        others = [word for word in others if len(word) > 1 and word.lower() not in ORDINARY_WORDS]
        inner = [
            word for word in others if units.common(word) and (self._fits(word, name) or ELECTRICAL.fullmatch(word))
        ]
        return [*inner, *last]

    def _last_unit(self, words: list[str], name: str) -> tuple[list[str], list[str]]:
        """Returns the units that a heading may end in, and the words before them."""
        if not words:
            return [], []
        for count in (3, 2, 1):  # `miles per hour`, `W h`, `Wh`
            if len(words) >= count and self._fits(phrase := " ".join(words[-count:]), name):
                return [phrase], words[:-count]
        *before, word = words
        is_place = bool(before) and before[-1].isdigit()  # `Soil 10 cm`
        is_word = len(word) == 1 or word.lower() in ORDINARY_WORDS
        if units.common(word.partition("/")[0]) and not is_place and not is_word:
            return [word], before  # It is a unit of another quantity, so it will be refused.
        if self._fits(after_slash := re.split("[/*]", word, maxsplit=1)[-1], name):  # `Energy/Wh`, `1.8.1*kWh`
            return [after_slash], before
        endings = [word[found.end() :] for found in CAMEL_CASE_BOUNDARY.finditer(word)]  # `EnergyWh`
        endings = [text for text in endings if text in units.SPELLINGS or (len(text) > 1 and units.common(text))]
        return [text for text in endings if self._fits(text, name)], before

    def _fits(self, unit: str, name: str) -> bool:
        return any(self._conversions(unit, name))

    def _conversions(self, unit: str, name: str) -> tuple[units.Conversion | None, units.Conversion | None]:
        """Returns the conversion to the variable's unit and, for energy, the one to the matching unit of power."""
        own = self.units[name] or ("dimensionless" if name.startswith("PF") else "stored")
        if unit.lower() == own.lower():
            return units.conversion(unit, own) or units.Conversion(), None
        as_power = units.conversion(unit, own.removesuffix("h")) if name in ENERGY_INPUTS else None
        return units.conversion(unit, own), as_power

    def _with_unit(self, column: Column, unit: str) -> Column:
        direct, as_power = self._conversions(unit, column.name)
        if convert := direct or as_power:
            return replace(column, unit=unit, convert=convert, is_power=not direct)
        own = self.units[column.name] or "stored"
        raise ValidationError(
            f"{column.heading!r} would be read as {own}, and {unit!r} cannot be converted to that."
            f' Give its unit, as in --column "{column.heading}={column.name} ({own})".'
        )

    def _zone(self, heading: str, stated: list[str], words: str) -> tzinfo | None:
        for text in (*stated, words):
            if zone := zone_in(text):
                return zone
        unclear = [
            text
            for text in stated
            if simplify(text) not in (*LOCAL, "unit", "units", "birim") and not CLOCK_FORMAT.fullmatch(text)
        ]
        unclear += [found[0] for text in (*stated, words) if (found := ZONE_ABBREVIATION.search(text))]
        if unclear and not self.given_zone:
            raise ValidationError(
                f"{heading!r} has {unclear[0]!r}, which is an ambiguous time zone. Give the zone with --time-zone."
            )
        return None


def mapping_advice(heading: str) -> str:
    return (
        f'Say what a column is with --column "{heading}=VARIABLE" or --column "{heading}=time",'
        f' or leave it out with --column "{heading}=". The variables are listed in docs/operators/variables.md.'
    )
