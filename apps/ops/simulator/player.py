"""A simulated device's modem. It reads 512 bytes once, tries five times, and answers without a Content-Length."""

import asyncio
import json
import re
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from apps.fota import images
from apps.ops.simulator import firewall, firmware
from apps.ops.simulator.physics import OLD_FIRMWARE, Pump, WeatherStat

TRIES = 5
READ_BYTES = 512
BODY_BYTES, STRING_BYTES = 50, 10  # the parser's buffers, including a closing NUL
START, STOP, REPORT, DOWNLOAD, BURN, RESTART = 256, 257, 262, 901, 950, 999
KNOWN = (100, 101, START, STOP, REPORT, DOWNLOAD, BURN, RESTART)
SWITCHING_SECONDS = 0.5


def overruns_parser(reply: bytes) -> bool:
    """The firmware copies the reply from its first brace on, and each string in that, without a check."""
    body = reply[reply.index(b"{") :] if b"{" in reply else b""
    return len(body) >= BODY_BYTES or any(len(text) >= STRING_BYTES for text in re.findall(rb'"([^"]*)"', body))


@dataclass
class Player:
    device: WeatherStat
    address: str
    token: str
    zone: ZoneInfo
    qapu: tuple[str, int]
    port: int
    interval: float  # with the pump on; three times that otherwise
    log: Callable[[str], object]
    ftp: firmware.Server | None = None
    received: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._due_reports: asyncio.Queue[str] = asyncio.Queue()
        self._server: asyncio.Server | None = None
        self._image_id = 0
        self._image = b""

    def set_fault(self, name: str, *, is_present: bool) -> None:
        self.device.advance(datetime.now(self.zone))
        self.device.faults = self.device.faults | {name} if is_present else self.device.faults - {name}
        self.log(f"{self.device.device_id} {name} {'begins' if is_present else 'ends'}")
        self._due_reports.put_nowait("Interrupt")

    async def play(self, delay: float = 0) -> None:
        await asyncio.sleep(delay)
        command = "Online"
        while True:
            reported = time.monotonic()
            if "silent" not in self.device.faults:
                await self._report(command)
            with ExitStack() as listening:  # A modem cannot send and listen at once.
                if isinstance(self.device, Pump) and not self.device.faults & {"silent", "unreachable"}:
                    self._server = await asyncio.start_server(self._answer, sock=self._listener())
                    listening.callback(self._server.close)
                pause = self.interval if self.device.is_running else 3 * self.interval
                try:
                    async with asyncio.timeout(pause):  # Python 3.11's wait_for can swallow a cancellation.
                        command = await self._due_reports.get()
                except TimeoutError:
                    command = "Timed"
                # A modem needs over a second for a packet, so no two have the same time.
                await asyncio.sleep(reported + 1 - time.monotonic())

    def _listener(self) -> socket.socket:
        listener = socket.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if "firewall" in self.device.faults:
            firewall.guard(listener)
        listener.bind((self.address, self.port))
        return listener

    async def _report(self, command: str) -> None:
        content = self.device.read_content(datetime.now(self.zone), command)
        reply = b""
        counted = dict(self.device.amounts)
        if command == "FOTA_Download":
            content["Payload"] = await self._download()
            counted.clear()
        for attempt in range(1, TRIES + 1):
            with suppress(OSError):
                async with asyncio.timeout(20):
                    reply = await self._post(self.device.encode(content))
            if overruns_parser(reply):
                self.log(f"{self.device.device_id} crashed on a reply that is too long, and restarts")
                self._due_reports.put_nowait("Online")
                return
            if b'{"Event":200}' in reply and ("lost_replies" not in self.device.faults or attempt == TRIES):
                for name, amount in counted.items():
                    self.device.amounts[name] -= amount
                return
            await asyncio.sleep(0.2 * attempt)
        cause = re.search(rb"(?i)\nQapu-Cause: ([^\r]*)", reply)
        answer = (cause[1] if cause else reply.rpartition(b"\n")[2]).decode(errors="replace") or "no answer"
        self.log(f"{self.device.device_id} gave up on a packet: {answer}")

    async def _download(self) -> dict[str, object]:
        if self.ftp:
            self._image = await asyncio.to_thread(firmware.download, self.ftp, self.address, self._image_id)
        if "bad_download" in self.device.faults:
            self._image = self._image[:-100]
        digest = images.padded_md5(self._image)
        return {"Firmware_ID": self._image_id, "FOTA_Download_Status": int(bool(self._image)), "MD5": digest}

    async def _post(self, body: bytes) -> bytes:
        reader, writer = await asyncio.open_connection(*self.qapu, local_addr=(self.address, 0))
        with closing(writer):
            head = f"POST / HTTP/1.1\r\nHost: {self.qapu[0]}\r\nAuthorization: Bearer {self.token}\r\n"
            head += "User-Agent: PostOffice\r\n"
            writer.write(f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            return await reader.read(READ_BYTES)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError), closing(writer):
            if request := await asyncio.wait_for(reader.read(READ_BYTES), 20):
                answer = self._obey(request)
                if "no_answer" not in self.device.faults:
                    writer.write(b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{"Response":%d}' % answer)

    def _obey(self, request: bytes) -> int:
        try:
            asked = json.loads(request.partition(b"\r\n\r\n")[2])["Request"]
            code = asked["Event"]
        except (ValueError, KeyError, TypeError):
            return 400
        self.received.append(code)
        self.log(f"{self.device.device_id} received {code}")
        if code not in KNOWN or "nack" in self.device.faults:
            return 406
        if code == DOWNLOAD and self.device.version == OLD_FIRMWARE:
            self.log(f"{self.device.device_id} takes {code} for a burn, and flashes at once")
            code = BURN
        report = {REPORT: "Update", RESTART: "Online", DOWNLOAD: "FOTA_Download", BURN: "Online"}.get(code)
        if code == DOWNLOAD:
            self._image_id = asked.get("FW_ID", 0)
        if code == BURN:  # The boot loader keeps the old firmware if the new one does not boot.
            self.device.firmware = firmware.version_in(self._image) or self.device.firmware
        if isinstance(self.device, Pump) and code in (START, STOP) and "stuck" not in self.device.faults:
            self.device.advance(datetime.now(self.zone))
            report = "Interrupt" if self.device.is_running != (code == START) else None
            self.device.is_running = code == START
        if report:
            asyncio.get_running_loop().call_later(SWITCHING_SECONDS, self._due_reports.put_nowait, report)
        return 200
