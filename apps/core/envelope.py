"""The JSON form in which every event is logged, queued and sent to partners, and the errors that it can carry."""

from datetime import datetime
from typing import Any

import msgspec

from apps.core import ids


class Meta(msgspec.Struct):
    trace_id: str
    producer_service: str
    produced_at: datetime
    process_ms: int | None


class Context(msgspec.Struct):
    device_id: str | None = None
    raw_id: int | None = None
    stream_id: int | None = None
    device_time: datetime | None = None
    stream_time: datetime | None = None
    iccid: str | None = None
    imei: str | None = None
    firmware: str | None = None


class Error(msgspec.Struct):
    code: str
    message: str
    retryable: bool

    @classmethod
    def of(cls, exception: BaseException, code: str) -> "Error":
        """A `Fault` brings its own error. Any other exception gets `code`, and is retryable."""
        if isinstance(exception, Fault):
            return exception.error
        return cls(code, printable(f"{type(exception).__name__}: {exception}", 1000), retryable=True)


class Envelope(msgspec.Struct):
    event: str
    meta: Meta
    context: Context
    data: dict[str, Any]
    error: Error | None


class Cause(msgspec.Struct):
    """What an event is about. One that no packet caused starts a new trace."""

    context: Context = msgspec.field(default_factory=Context)
    trace_id: str = msgspec.field(default_factory=ids.new_trace_id)

    @classmethod
    def of_device(cls, device_id: str | None) -> "Cause":
        return cls(Context(device_id))


class Fault(Exception):
    """An exception with a stable code. `details` holds facts that a client may need, such as a time."""

    def __init__(
        self, code: str, message: str, retryable: bool = False, details: dict[str, object] | None = None
    ) -> None:
        super().__init__(code, message, retryable)
        self.error = Error(code, printable(message, 1000), retryable)
        self.details = details or {}

    def __str__(self) -> str:
        return f"{self.error.code}: {self.error.message}"


class Conflict(Fault):
    """The request is well formed, but the current state does not allow it."""


def printable(text: str, longest: int) -> str:
    """Text that is safe in a log line and in jsonb, which refuses NUL and lone surrogates."""
    text = text[:longest]
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)
