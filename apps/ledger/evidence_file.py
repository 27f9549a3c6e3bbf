"""The signed evidence file, as docs/partners/evidence.md specifies it. Checking one needs only our public key."""

from datetime import datetime
from hashlib import sha256
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec

from apps.ledger import hashing, keys, supply
from apps.ledger.timeline import Reading

FORMAT = "qapu-evidence-1"
MAX_BYTES = 256 * 1024 * 1024
Hex = Annotated[str, msgspec.Meta(pattern="^([0-9a-f]{2})+$")]


class Invalid(Exception):
    pass


class Nameplate(msgspec.Struct):
    type: str
    name: str
    model: str
    values: dict[str, float]
    entered: datetime  # when it was last edited


class Place(msgspec.Struct):
    """Whose the device was, and where it was installed, for a part of the period."""

    start: datetime
    end: datetime
    owner: str
    site: str = ""
    address: str = ""
    position: tuple[float, float] | None = None
    equipment: list[Nameplate] = []


class Header(msgspec.Struct):
    format: str
    device_id: str
    time_zone: str
    start: datetime
    end: datetime
    nominal_v: float
    issued: datetime
    first_sequence: int
    previous_hash: Hex
    last_hash: Hex
    device_name: str = ""
    places: list[Place] | None = None  # None in a file of Qapu 0.1.0
    broken_phases: list[str] = []  # whose inputs are marked as failed

    @property
    def file_name(self) -> str:
        day = self.issued.astimezone(ZoneInfo(self.time_zone))
        return f"voltage-{self.device_id}-{day:%Y%m%d}.jsonl"


class Shown(msgspec.Struct, tag="shown"):
    """An entry whose voltages are disclosed."""

    kind: str
    stream_id: int
    time: datetime
    volts: dict[str, float]
    rest: Hex


class Sealed(msgspec.Struct, tag="sealed"):
    """Any other entry: it keeps the chain whole, and reveals nothing."""

    leaf: Hex


class Signature(msgspec.Struct, forbid_unknown_fields=True):
    key: str
    signature: Hex


class Evidence(msgspec.Struct):
    header: Header
    entries: list[Shown | Sealed]

    @property
    def versions(self) -> list[list[Shown]]:
        """Each packet's entries, oldest first; the packets in time order."""
        by_stream: dict[int, list[Shown]] = {}
        for entry in self.entries:
            if isinstance(entry, Shown):
                by_stream.setdefault(entry.stream_id, []).append(entry)
        return sorted(by_stream.values(), key=lambda versions: (versions[0].time, versions[0].stream_id))

    @property
    def readings(self) -> list[Reading]:
        return [Reading(last.time, last.volts) for *_, last in self.versions if last.volts]

    @property
    def corrected(self) -> list[list[Shown]]:
        return [versions for versions in self.versions if versions[-1].kind == hashing.CORRECTION]

    def count(self, kind: str) -> int:
        return sum(isinstance(entry, Shown) and entry.kind == kind for entry in self.entries)

    def findings(self) -> supply.Findings:
        header = self.header
        return supply.assess(self.readings, header.start, header.end, ZoneInfo(header.time_zone), header.nominal_v)


def write(evidence: Evidence, ring: keys.Keyring) -> bytes:
    assert ring.signer
    signed = b"".join(msgspec.json.encode(line) + b"\n" for line in (evidence.header, *evidence.entries))
    return signed + msgspec.json.encode(Signature(ring.signer_id, ring.signer.sign(signed).hex())) + b"\n"


def header_of(written: bytes) -> Header:
    return msgspec.json.decode(written.partition(b"\n")[0], type=Header)


def checksum(content: bytes) -> str:
    """The SHA-256 of the file as it was written, also if a mail program has changed its line ends."""
    return sha256(b"".join(line + b"\n" for line in _lines(content))).hexdigest()


def _lines(content: bytes) -> list[bytes]:
    return content.removeprefix(b"\xef\xbb\xbf").strip().splitlines()


def read(content: bytes, trusted: keys.PublicKeys) -> tuple[Evidence, str]:
    """The evidence and the id of the key that signed it, or `Invalid` with the cause."""
    *lines, last = _lines(content) or [b""]
    try:
        seal = msgspec.json.decode(last, type=Signature)
    except (ValueError, RecursionError):
        raise Invalid("This is not an evidence file, or its last line, the signature, is damaged.") from None
    if seal.key not in trusted:
        raise Invalid(f"It names the key {seal.key[:32]!r}, which is not among those given: {', '.join(trusted)}.")
    if not keys.is_signed(trusted, seal.key, bytes.fromhex(seal.signature), b"".join(line + b"\n" for line in lines)):
        raise Invalid("The signature does not match: the file was changed after it was signed.")
    try:
        header = msgspec.json.decode(lines[0], type=Header)
        entries = list(map(msgspec.json.Decoder(Shown | Sealed).decode, lines[1:]))
    except (ValueError, IndexError) as error:
        raise Invalid(f"This is not a file of the format {FORMAT}: {error}") from None
    if header.format != FORMAT:
        raise Invalid(f"Its format is {header.format}, and this program reads {FORMAT}.")
    if _last_hash(header, entries).hex() != header.last_hash:
        raise Invalid("The readings are not those of the ledger: the chain does not end at its stated hash.")
    return Evidence(header, entries), seal.key


def _last_hash(header: Header, entries: list[Shown | Sealed]) -> bytes:
    link = bytes.fromhex(header.previous_hash)
    for entry in entries:
        if isinstance(entry, Sealed):
            leaf = bytes.fromhex(entry.leaf)
        else:
            digest = hashing.digest(entry.volts, bytes.fromhex(entry.rest))
            leaf = hashing.leaf(header.device_id, entry.kind, entry.stream_id, entry.time, digest)
        link = hashing.link(link, leaf)
    return link
