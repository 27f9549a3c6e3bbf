"""From a packet's bytes to its values. Everything that Qapu assumes about the wire format is in this module."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from apps.core.envelope import Fault, printable
from apps.core.ids import content_id
from apps.devices import serials
from apps.devices.serials import gettext_noop
from apps.telemetry import catalogue, motor

MAX_BYTES = 16 * 1024
MAX_VALUES = 256
MAX_DEPTH = 8
MAX_BATCH = 1000
MAX_BATCH_BYTES = MAX_BATCH * (MAX_BYTES + 2) + 2
LARGEST_VALUE = 1e100  # far above any reading, and low enough that no sum of them overflows
EARLIEST_TIME = datetime(2020, 1, 1, tzinfo=UTC)
CLOCK_TOLERANCE = timedelta(minutes=5)

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_FAILED_READING = re.compile(rf"({_STRING})|[-+]?(?:nan|inf(?:inity)?)", re.IGNORECASE)
_STRUCTURE = re.compile(rf"{_STRING}|[\[\]{{}},]".encode())
_DEPTH_CHANGES = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}
_HEXADECIMAL = re.compile(r"\s*(?:0[xX])?[0-9a-fA-F]{1,8}\s*")
_IDENTITY = frozenset({"FIRMWARE", "IMEI", "ICCID"})

Document = dict[str, Any]


class Packet(msgspec.Struct, array_like=True):
    command: str | None
    message_type: str | None
    firmware: str | None
    modem_firmware: str | None
    imei: str | None
    iccid: str | None
    values: dict[str, float]
    sensor_faults: dict[str, float]
    md5: str | None = None  # of a downloaded image: the one value that is text
    unknown_bits: int = 0  # of STATUS, from the lowest, if the firmware has rounded it


@dataclass(frozen=True)
class Dictionary:
    """Upper-case spellings, aliases included, with the names that they stand for."""

    variables: Mapping[str, str]
    message_types: Mapping[str, str]
    # Aliases with a factor. Only packets use them: anywhere else the name would pass without its factor.
    converted: Mapping[str, tuple[str, float]] = field(default_factory=dict)

    def name_of(self, spelling: str) -> str:
        """An unknown name is kept in upper case, so that it too matches without regard to case."""
        upper = spelling.upper()
        return self.variables.get(upper, upper)


def _integer(digits: str) -> float | int:
    """Every number is a float, except that an IMEI or ICCID without quotes must keep its digits."""
    return int(digits) if 14 <= len(digits) <= 32 else float(digits)


_json = json.JSONDecoder(parse_int=_integer, parse_constant=lambda _: None, strict=False)


def parse(body: bytes) -> Document:
    """Parse a packet's JSON, with its sections' names in upper case."""
    if len(body) > MAX_BYTES:
        raise Fault("PAYLOAD_SIZE_ERROR", "The packet is over 16 KiB.")
    try:
        text = body.decode("utf-8-sig")
        try:
            document = _json.decode(text)
        except ValueError:  # The firmware prints a failed reading as a bare NAN or INF.
            document = _json.decode(_FAILED_READING.sub(lambda match: match[1] or "null", text))
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise Fault("PARSE_ERROR", f"The packet is not JSON: {error}.") from None
    if not isinstance(document, dict):
        _count_values([document], level=0)
        raise Fault("SCHEMA_VALIDATION_ERROR", gettext_noop("The packet is not a JSON object."))
    for section in document.values():
        if _count_values([section], level=1) > MAX_VALUES:
            raise Fault("PAYLOAD_SIZE_ERROR", f"The packet has over {MAX_VALUES} values.")
    document = _section(document)
    return document | {name: _section(document.get(name)) for name in ("INFO", "DEVICE")}


def _count_values(items: Iterable[object], level: int) -> int:
    if level > MAX_DEPTH:
        raise _too_deep()
    count = 0
    for item in items:
        if type(item) is dict:
            count += _count_values(item.values(), level + 1)
        elif type(item) is list:
            count += _count_values(item, level + 1)
        else:
            count += 1
    return count


def _too_deep() -> Fault:
    return Fault("PAYLOAD_SIZE_ERROR", f"The packet is nested over {MAX_DEPTH} levels deep.")


def _section(content: object) -> Document:
    return {name.upper(): content[name] for name in sorted(content)} if isinstance(content, dict) else {}


def split_batch(body: bytes) -> list[bytes]:
    """Split an upload, which is a JSON array or has one packet a line, into the bytes of each packet."""
    body = body.removeprefix(b"\xef\xbb\xbf").strip()
    pieces = _elements(body) if body.startswith(b"[") else (line[0] for line in re.finditer(rb"\S[^\r\n]*", body))
    packets = []
    for piece in pieces:
        packets.append(piece.strip())
        if len(packets) > MAX_BATCH:
            raise Fault("PAYLOAD_SIZE_ERROR", f"The batch has over {MAX_BATCH} packets.")
    return packets


def _elements(array: bytes) -> Iterator[bytes]:
    """Cut an array at its own commas. A JSON parser would refuse all of it for one bare NAN, and keep no bytes."""
    depth = 0
    start = 1
    for count, token in enumerate(_STRUCTURE.finditer(array)):
        if count > MAX_BATCH * MAX_VALUES * 4:
            raise Fault("PAYLOAD_SIZE_ERROR", f"The batch has more values than {MAX_BATCH} packets may.")
        depth += _DEPTH_CHANGES.get(token[0], 0)
        if depth > MAX_BYTES:
            raise Fault("PAYLOAD_SIZE_ERROR", "The batch is nested deeper than any packet could be.")
        if depth == 0 or (depth == 1 and token[0] == b","):
            if (element := array[start : token.start()]).strip():
                yield element
            start = token.end()
        if depth == 0:
            break
    if depth or start != len(array) or not array.endswith(b"]"):
        raise Fault("PARSE_ERROR", "The batch starts with [ but is not one whole JSON array.")


def device_id(document: Document) -> str:
    text = document["INFO"].get("ID")
    if text is None and "ID" in _section(document["DEVICE"].get("INFO")):
        raise Fault(
            "SCHEMA_VALIDATION_ERROR",
            gettext_noop(
                "The id is in Device.Info, as older firmware sends it."
                " Qapu takes Info, Device and Payload side by side."
            ),
        )
    if not isinstance(text, str):
        raise Fault("SCHEMA_VALIDATION_ERROR", gettext_noop("Info.ID is missing or is not a string."))
    try:
        return serials.checked(text)
    except ValueError as error:
        raise Fault("AUTHENTICATION_ERROR", str(error)) from None


def decode(document: Document, dictionary: Dictionary) -> Packet:
    payload = document.get("PAYLOAD")
    if not isinstance(payload, dict | None):
        raise Fault("SCHEMA_VALIDATION_ERROR", gettext_noop("Payload is not an object of names and numbers."))
    blocks = {name: _section(block) for name, block in document["DEVICE"].items()}
    modem = blocks.get("IOT", {})

    values: dict[str, float] = {}
    for block in blocks.values():
        values |= _readings({name: value for name, value in block.items() if name not in _IDENTITY}, dictionary)
    values |= _readings(payload or {}, dictionary)
    broken = [name for name in values.keys() & catalogue.WEATHER_SENSORS if -199 <= values[name] <= -100]

    command = _text(document["INFO"].get("COMMAND"))
    return Packet(
        command=command,
        message_type=dictionary.message_types.get(command.upper()) if command else None,
        firmware=_text(document["INFO"].get("FIRMWARE")),
        modem_firmware=_text(modem.get("FIRMWARE")),
        imei=_digits(modem.get("IMEI")),
        iccid=_digits(modem.get("ICCID")),
        sensor_faults={name: values.pop(name) for name in sorted(broken)},
        values=values,
        md5=_text(_section(payload).get("MD5"), 64) if "Firmware_ID" in values else None,
        unknown_bits=_rounded_bits(payload or {}, dictionary) if values.get("STATUS", 0) >= 2**24 else 0,
    )


def _rounded_bits(payload: Document, dictionary: Dictionary) -> int:
    """A STATUS in hexadecimal has not been through a float."""
    sent = [payload[name] for name in payload if dictionary.name_of(name) == "STATUS"]
    numbers = [number for number in sent if type(number) is float and _register(number)]
    return max(map(motor.rounded_bits, numbers), default=0)


def _readings(section: Document, dictionary: Dictionary) -> dict[str, float]:
    values: dict[str, float] = {}
    for spelling in sorted(section):  # Where two spellings name one variable, their order must not matter.
        content = section[spelling]
        name = dictionary.name_of(spelling)
        if name in dictionary.converted:
            name, factor = dictionary.converted[name]
            content = _times(content, factor)
        if name in catalogue.REGISTERS:
            content = _register(content)
        elif name not in catalogue.ALL and not (0 < len(name) <= 60 and name.isprintable()):
            continue
        if type(content) is list:
            for element_name, element in zip(catalogue.element_names(name, len(content)), content, strict=False):
                if type(element) in (float, int) and abs(element) <= LARGEST_VALUE:
                    values.setdefault(element_name, element + 0.0)
        elif type(content) in (float, int) and abs(content) <= LARGEST_VALUE:
            values[name] = content + 0.0  # The addition also turns -0.0 into 0.0.
    return values


def _times(content: object, factor: float) -> object:
    if type(content) is list:
        return [_times(element, factor) for element in content]
    return content * factor if type(content) is float or type(content) is int else None


def _register(content: object) -> int | None:
    if isinstance(content, str) and _HEXADECIMAL.fullmatch(content):
        return int(content.strip(), 16)
    if type(content) is float and content.is_integer() and -(2**31) <= content < 2**32:
        return int(content) % 2**32
    return None


def _text(content: object, longest: int = 32) -> str | None:
    return (printable(content, longest).strip() or None) if isinstance(content, str) else None


def _digits(content: object) -> str | None:
    """Read an IMEI or ICCID. A modem pads an odd ICCID with F, and reports zeros when it cannot read one."""
    text = str(content).strip().rstrip("Ff") if type(content) in (str, int) else ""
    return text if re.fullmatch("[0-9]{10,22}", text) and text.strip("0") else None


def stamp_text(document: Document) -> str | None:
    """Return the time stamp as the device wrote it."""
    stamp = document["INFO"].get("TIMESTAMP")
    return None if stamp is None else printable(str(stamp), 64).strip()


def ends_in_z(document: Document) -> bool:
    stamp = document["INFO"].get("TIMESTAMP")
    return isinstance(stamp, str) and stamp.rstrip().endswith(("Z", "z"))


def claimed_time(document: Document) -> datetime | None:
    """Read the time stamp: in UTC if it has an offset, else without a zone. Return None if it is unreadable."""
    text = (stamp_text(document) or "").upper()
    try:
        time = datetime.fromisoformat(text)
        if "T" not in text and " " not in text:  # a date alone
            return None
        return time.astimezone(UTC) if time.tzinfo else time
    except (ValueError, OverflowError):
        return None


def device_time(claimed: datetime | None, zone: ZoneInfo, received: datetime) -> datetime | None:
    """Return when the packet was made, or None if its clock cannot be right."""
    if claimed is None or not EARLIEST_TIME.year - 1 <= claimed.year <= received.year + 1:
        return None
    if claimed.tzinfo is None:
        # When clocks go back an hour repeats. A packet means its second pass only if it arrives then.
        first, second = (claimed.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        claimed = second if first < second and -CLOCK_TOLERANCE <= received - second < second - first else first
    return claimed if EARLIEST_TIME <= claimed <= received + CLOCK_TOLERANCE else None


def fingerprint(document: Document, claimed: datetime | None) -> int:
    """Hash what a packet shares with its resends, which may differ in their Device block, key order and spacing."""
    info = document["INFO"]
    time = claimed.isoformat() if claimed else stamp_text(document)
    identity = [info["ID"].upper(), time, (_text(info.get("COMMAND")) or "").upper(), _section(document.get("PAYLOAD"))]
    return content_id(json.dumps(identity, sort_keys=True).encode())
