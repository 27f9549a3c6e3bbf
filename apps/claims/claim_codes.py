"""A claim code looks like 7GQ2-M9XD-4KTB-W1HC. Its alphabet has no two letters that are easily confused."""

import hashlib
import secrets
import textwrap

ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
LENGTH = 16
LOOK_ALIKES = str.maketrans("OILİ", "0111")


def new() -> str:
    letters = "".join(secrets.choice(ALPHABET) for _ in range(LENGTH))
    return "-".join(textwrap.wrap(letters, 4))


def digest(typed: str) -> str:
    """A code has 80 random bits, so its hash needs no key. Printed labels therefore outlast a new secret key."""
    letters = "".join(filter(str.isalnum, typed.upper().translate(LOOK_ALIKES)))
    return hashlib.sha256(letters.encode()).hexdigest()
