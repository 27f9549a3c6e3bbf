"""Trace ids and content ids."""

import hashlib
from datetime import UTC, datetime

import uuid_utils


def new_trace_id() -> str:
    return str(uuid_utils.uuid7())


def trace_time(trace_id: str) -> datetime:
    return datetime.fromtimestamp(int(trace_id[:8] + trace_id[9:13], 16) / 1000, UTC)


def lowest_trace_id(time: datetime) -> str:
    """A text that sorts before every trace id made from `time` on, and after all earlier ones."""
    milliseconds = f"{int(time.timestamp() * 1000):012x}"
    return f"{milliseconds[:8]}-{milliseconds[8:]}"


def content_id(content: bytes) -> int:
    """A hash that fits a bigint."""
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)
