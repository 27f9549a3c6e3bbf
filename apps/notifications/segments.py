"""Counts the segments of an SMS, which are what a provider charges for. The alphabets are those of 3GPP TS 23.038."""

from collections.abc import Sequence
from string import ascii_letters, digits

GSM = frozenset(ascii_letters + digits + " \n\r!\"#$%&'()*+,-./:;<=>?@_£¥¤§¡¿ÄÅÆÇÉÑÖØÜßàäåæèéìñòöøùüΓΔΘΛΞΠΣΦΨΩ")
GSM_ESCAPED = frozenset("\f^{}\\[~]|€")  # Each takes the room of two.
TURKISH_ESCAPED = frozenset("çğışĞİŞ")
TURKISH = TURKISH_ESCAPED | frozenset("öüÇÖÜ")
SENDER_NAME_ROOM = 5  # Netgsm counts these for a sender that is a name.

# One such sign would more than halve what a segment holds.
PLAIN_SIGNS = str.maketrans({"“": '"', "”": '"', "’": "'", "–": "-", "…": "...", "²": "2", "³": "3", "°": ""})


def simplify(text: str) -> str:
    return text.translate(PLAIN_SIGNS)


def is_gsm(text: str) -> bool:
    return set(text) <= GSM | GSM_ESCAPED


def has_turkish(text: str) -> bool:
    return not TURKISH.isdisjoint(text)


def count(text: str) -> int:
    """A text with any letter outside the GSM alphabet goes as UTF-16."""
    if is_gsm(text):
        return _pack([2 if letter in GSM_ESCAPED else 1 for letter in text], alone=160, joined=153)
    return _pack([2 if ord(letter) > 0xFFFF else 1 for letter in text], alone=70, joined=67)


def count_at_netgsm(text: str) -> int:
    """Netgsm sends Turkish letters with the Turkish shift table, whose header takes some room in each segment."""
    widths = [2 if letter in GSM_ESCAPED or letter in TURKISH_ESCAPED else 1 for letter in text]
    widths += [1] * SENDER_NAME_ROOM
    return _pack(widths, alone=155, joined=148) if has_turkish(text) else _pack(widths, alone=160, joined=153)


def _pack(widths: Sequence[int], *, alone: int, joined: int) -> int:
    """A letter is never split between two segments."""
    if sum(widths) <= alone:
        return 1
    segments, room = 0, 0
    for width in widths:
        if width > room:
            segments, room = segments + 1, joined
        room -= width
    return segments
