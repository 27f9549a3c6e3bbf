"""Firmware images for simulated devices, and their download."""

import ftplib
import io
import random
import re
from contextlib import suppress
from typing import NamedTuple

from intelhex import IntelHex, IntelHexError


class Server(NamedTuple):
    host: str
    port: int
    user: str
    password: str


def image(version: str | None, size: int = 100_000) -> bytes:
    """A sound Intel HEX file. Without a version it is an image that does not start."""
    made, text = IntelHex(), io.StringIO()
    made.frombytes((f"QAPU-SIM {version}\n" if version else "").encode() + random.Random(size).randbytes(size))
    made.write_hex_file(text)
    return text.getvalue().encode()


def version_in(content: bytes) -> str | None:
    with suppress(IntelHexError):
        if found := re.match(rb"QAPU-SIM (\S+)\n", IntelHex(io.StringIO(content.decode())).tobinstr()):
            return found[1].decode()
    return None


def download(server: Server, address: str, image_id: int) -> bytes:
    """As a modem does it. Empty if it fails."""
    content = io.BytesIO()
    with suppress(*ftplib.all_errors), ftplib.FTP(source_address=(address, 0), timeout=30) as client:
        client.connect(server.host, server.port)
        client.login(server.user, server.password)
        client.voidcmd("TYPE I")
        size = client.size(f"{image_id}.hex")
        client.retrbinary(f"RETR {image_id}.hex", content.write)
        if size == content.tell():
            return content.getvalue()
    return b""
