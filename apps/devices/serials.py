"""Device ids: DS28C serial numbers, written with the CRC byte first and the family code last."""

import re
from functools import lru_cache

FAMILY = b"\x70"


def gettext_noop(message: str) -> str:
    """Marks a message for makemessages, as this module may not import Django. `validate_serial` translates it."""
    return message


def _crc(content: bytes) -> int:
    """Dallas/Maxim CRC-8, from the last byte to the first."""
    crc = 0
    for byte in reversed(content):
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x8C if crc & 1 else 0)
    return crc


def from_number(number: int) -> str:
    """The id with this 48-bit serial number."""
    content = number.to_bytes(6) + FAMILY
    return (bytes([_crc(content)]) + content).hex().upper()


@lru_cache(maxsize=16384)
def checked(text: str) -> str:
    """The id in upper case, or a ValueError that says what is wrong with it."""
    if not re.fullmatch("[0-9A-Fa-f]{16}", text):
        raise ValueError(gettext_noop("A device id is 16 hexadecimal digits."))
    content = bytes.fromhex(text)
    if not content.endswith(FAMILY):
        raise ValueError(gettext_noop("A device id ends with the family code 70."))
    if content[0] != _crc(content[1:]):
        raise ValueError(gettext_noop("The device id's first byte is not the CRC of the rest."))
    return text.upper()
