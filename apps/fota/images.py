"""What the fleet's firmware requires of an image, and how it computes an image's digest."""

import hashlib

MAX_BYTES = 900_000  # the 256 KB of the largest flash in the fleet take about 720 KB
BLOCK_BYTES = 9


def padded_md5(content: bytes) -> str:
    """The digest that the published firmware reports: it reads whole blocks, and fills the last one with NUL."""
    padding = bytes(-len(content) % BLOCK_BYTES)
    return hashlib.md5(content + padding, usedforsecurity=False).hexdigest()
