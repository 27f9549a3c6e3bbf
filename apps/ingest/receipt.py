from dataclasses import dataclass

from apps.core.envelope import Error
from apps.ingest.admission import Sender
from apps.ingest.arrival import Arrival


@dataclass(slots=True)
class Receipt:
    """One packet, and what became of it."""

    body: bytes
    sender: Sender
    device_id: str | None = None  # For an MQTT message, it begins as the device in the topic.
    is_registered: bool = False
    error: Error | None = None
    new_iccid: str | None = None  # It is set if an unconfirmed change of SIM was the only reason to refuse.
    arrival: Arrival | None = None

    @property
    def status(self) -> str:
        if self.error:
            return "rejected"
        return "inserted" if self.arrival and self.arrival.raw_id else "duplicate"
