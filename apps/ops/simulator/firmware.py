"""Firmware images for simulated devices, and their download."""

import ftplib
import io
import random
import re
import socket
from contextlib import suppress
from typing import NamedTuple

from intelhex import IntelHex, IntelHexError


class Server(NamedTuple):
    host: str
    port: int
    user: str
    password: str


def image(version: str | None, size: int = 100_000) -> bytes:
    """Make a valid Intel HEX file. An image without a version does not boot."""
    header = f"QAPU-SIM {version}\n" if version else ""
    text = io.StringIO()
    IntelHex(dict(enumerate(header.encode() + random.Random(size).randbytes(size)))).write_hex_file(text)
    return text.getvalue().encode()


def version_in(content: bytes) -> str | None:
    with suppress(IntelHexError):
        if found := re.match(rb"QAPU-SIM (\S+)\n", IntelHex(io.StringIO(content.decode())).tobinstr()):
            return found[1].decode()
    return None


class ActiveClient(ftplib.FTP):
    """It waits for the data connection on the device's own address. ftplib would listen on every interface."""

    def makeport(self) -> socket.socket:
        assert self.sock
        listener = socket.create_server((self.sock.getsockname()[0], 0))
        listener.settimeout(self.timeout)
        self.sendport(*listener.getsockname())
        return listener


def download(server: Server, address: str, image_id: int) -> bytes:
    """Download in active mode, as a modem does. The result is empty if that fails."""
    content = io.BytesIO()
    with suppress(*ftplib.all_errors), ActiveClient(source_address=(address, 0), timeout=30) as client:
        client.connect(server.host, server.port)
        client.login(server.user, server.password)
        client.set_pasv(False)
        client.voidcmd("TYPE I")
        size = client.size(f"{image_id}.hex")
        client.retrbinary(f"RETR {image_id}.hex", content.write)
        if size == content.tell():
            return content.getvalue()
    return b""
