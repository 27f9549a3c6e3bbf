from dataclasses import dataclass
from datetime import datetime

from apps.core.envelope import Cause, Context
from apps.telemetry.decoding import Packet


@dataclass(slots=True)
class Arrival:
    """An admitted packet, on its way into `raw_data`."""

    body: bytes
    packet: Packet
    trace_id: str
    device_id: str
    received: datetime
    device_time: datetime
    clock_flagged: bool
    claim: str | None
    key: tuple[datetime, int]
    address: str | None = None
    key_expires: bool = False  # If so, the same content counts as a new packet after ten minutes.
    is_backlog: bool = False
    is_unchecked: bool = False  # It was not stored, because a damaged block may hold its key.
    raw_id: int | None = None  # It stays None for a duplicate.
    copies: int = 0

    @property
    def cause(self) -> Cause:
        packet = self.packet
        times = (self.device_time, self.received)
        context = Context(self.device_id, self.raw_id, None, *times, packet.iccid, packet.imei, packet.firmware)
        return Cause(context, self.trace_id)
