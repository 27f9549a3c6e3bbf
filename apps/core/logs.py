"""Log lines as JSON, each with the trace that it belongs to, and with no secret."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

_about: ContextVar[tuple[str | None, str | None]] = ContextVar("about", default=(None, None))
# What marks a secret, and the secret: a URL's password, a credential in a header, and Qapu's own tokens
SECRETS = re.compile(r"(://[^/\s:@]*:)[^\s/]+(?=@)|((?:Bearer|Basic) )[\w.~+/=:-]{8,}|(\bqd_|\bwhsec_)[\w+/=-]+")


@contextmanager
def about(trace_id: str, device_id: str | None) -> Iterator[None]:
    token = _about.set((trace_id, device_id))
    try:
        yield
    finally:
        _about.reset(token)


class Formatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str] = ()) -> None:
        super().__init__()
        self.secrets = [secret for secret in secrets if len(secret) >= 8]

    def format(self, record: logging.LogRecord) -> str:
        trace_id, device_id = _about.get()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": self._hide(record.getMessage()),
            "trace_id": trace_id,
            "device_id": device_id,
            "exception": self._hide(self.formatException(record.exc_info)) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})

    def _hide(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return SECRETS.sub(r"\1\2\3***", text)
