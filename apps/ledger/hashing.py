"""The chain's arithmetic. docs/partners/evidence.md specifies it for other verifiers, so none of it may change."""

import struct
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import sha256

Values = Mapping[str, float]
ORIGIN = bytes(32)
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)

# An entry's kind. The first three are a packet's first entry, and say how far its time is to be believed.
PACKET, FLAGGED, IMPORTED = "packet", "flagged", "imported"
CORRECTION, DAY, BREAK = "correction", "day", "break"
VOLTAGES = frozenset(f"VRMS{extreme}{phase}" for extreme in ("", "_MIN", "_MAX") for phase in ("", "_R", "_S", "_T"))
DAY_STATISTICS = ("count", "min", "max", "sum", "first", "last")


@lru_cache(maxsize=512)
def _hasher(variables: tuple[str, ...], *, of_voltages: bool) -> Callable[[Values], bytes]:
    names = sorted(name for name in variables if (name in VOLTAGES) == of_voltages)
    listed, pack = "".join(f"{name}\n" for name in names).encode() + b"\n", struct.Struct(f">{len(names)}d").pack
    return lambda values: sha256(listed + pack(*map(values.__getitem__, names))).digest()


def rest_hash(values: Values) -> bytes:
    """The hash of all values but the voltages, so that evidence can show those alone."""
    return _hasher(tuple(values), of_voltages=False)(values)


def digest(values: Values, rest: bytes | None = None) -> bytes:
    return sha256(_hasher(tuple(values), of_voltages=True)(values) + (rest or rest_hash(values))).digest()


def day_digest(statistics: Mapping[str, Mapping[str, float | None]]) -> bytes:
    """A day that has only a share of an amount has only its count and its sum."""
    figures = ((f"{name}.{kind}", summary[kind]) for name, summary in statistics.items() for kind in DAY_STATISTICS)
    return digest({name: value for name, value in figures if value is not None})


def leaf(device_id: str, kind: str, subject: int, time: datetime, digest: bytes) -> bytes:
    return sha256(f"{device_id}\n{kind}\n{subject}\n{(time - EPOCH) // MICROSECOND}\n".encode() + digest).digest()


def link(previous: bytes, leaf: bytes) -> bytes:
    return sha256(previous + leaf).digest()
