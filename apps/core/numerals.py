"""Numbers as people spell them, with a point or a comma as the decimal mark."""

import re
from decimal import Decimal

SPACES = re.compile(r"[\s'’]")
THOUSANDS_MARKS = {".": ",", ",": "."}  # The key is the decimal mark.
NUMBERS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}(\{other}\d{{3}})+)(\{mark}\d*)?([eE][-+]?\d+)?", re.ASCII)
    for mark, other in THOUSANDS_MARKS.items()
}
STRAY_SPACE = re.compile(r"\d[\s'’]+(?!\d{3}(?!\d))\d")
HUGE_EXPONENT = re.compile(r"[eE][-+]?\d{4}")
NO_DIGITS = re.compile(r"[-+]?[.,]?[eE]")


def without_spaces(text: str) -> str:
    return SPACES.sub("", text).replace("\N{MINUS SIGN}", "-")


def possible_marks(text: str) -> list[str]:
    """Returns the decimal marks with which this text is a number."""
    return [mark for mark, pattern in NUMBERS.items() if pattern.fullmatch(text) and re.search(r"\d", text)]


def with_point(text: str, mark: str) -> str:
    """Respells a number that has this decimal mark in the way that Python reads it."""
    return text.replace(THOUSANDS_MARKS[mark], "").replace(",", ".")


def meanings(typed: str) -> list[Decimal]:
    """Returns what a number that stands alone can mean: nothing, one value or, as for 1.234, two."""
    text = without_spaces(typed)
    if STRAY_SPACE.search(typed) or HUGE_EXPONENT.search(text) or NO_DIGITS.match(text):
        return []
    return sorted({Decimal(with_point(text, mark)) for mark in possible_marks(text)}, key=abs)


def spell(number: Decimal | float, mark: str) -> str:
    """Spells a number so that it has one meaning. For that, 1.234 gets a further zero."""
    text = f"{Decimal(str(number)):f}"
    if "." in text:
        text = text.rstrip("0").rstrip(".")
    if len(meanings(text)) > 1:
        text += "0"
    return text.replace(".", mark)
