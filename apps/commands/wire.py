"""The bytes of a command and of its answer. A PowerStat reads once, at most 512 bytes, and has no request ids."""

import json
import re
from collections.abc import Mapping

IS_ACCEPTED: dict[int | None, bool] = {200: True, 400: False, 406: False}  # Other codes count as no answer.
LONGEST_ANSWER = 2048


def request(address: str, code: int, parameters: Mapping[str, int]) -> bytes:
    """Return the headers and the body together, because they must go out in one write."""
    body = json.dumps({"Request": {"Event": code, **parameters}}, separators=(",", ":"))
    host = f"[{address}]" if ":" in address else address
    head = f"POST / HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Connection: close\r\n\r\n{body}".encode()


def answer(received: bytes) -> int | None:
    """Find the code in the reply's body. The reply has no Content-Length, and its status is 200 even for a NACK."""
    found = re.search(rb'"Response"\s*:\s*(\d{1,4})\s*[,}]', received)
    return int(found[1]) if found else None
