"""`device_buffer:{device_id}` in Redis: what the stages hand to each other.

It is a hash with a field `{trace_id}:{part}` for each part of each packet in flight. Every part can be rebuilt from
PostgreSQL, so a missing one costs only time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from apps.core import redis_link

PACKET, MEASUREMENTS, SYNTHESIS = PARTS = ("packet", "measurements", "synthesis")
PREFIX = "device_buffer:"
KEPT_SECONDS = 3600

Entry = tuple[str, str]  # a device id and a trace id

_PUT = f"""for i, key in ipairs(KEYS) do
    redis.call('HSET', key, ARGV[2 * i - 1], ARGV[2 * i]); redis.call('EXPIRE', key, {KEPT_SECONDS})
end return 1"""
# These two get the trace ids as one text, since the Redis client is slow over each argument.
_GET = """local found = {} for id in string.gmatch(ARGV[1], '%S+') do
    found[#found + 1] = redis.call('HGET', KEYS[#found + 1], id .. ':' .. ARGV[2])
end return found"""
_DROP = f"""local dropped, i = 0, 0 for id in string.gmatch(ARGV[1], '%S+') do
    i = i + 1
    dropped = dropped + redis.call('HDEL', KEYS[i], {", ".join(f"id .. ':{part}'" for part in PARTS)})
end return dropped"""


def _keys(entries: Sequence[Entry]) -> list[str]:
    return [PREFIX + device_id for device_id, _ in entries]


def _trace_ids(entries: Sequence[Entry]) -> str:
    return " ".join([trace_id for _, trace_id in entries])


def put(part: str, entries: Sequence[Entry], contents: Sequence[object]) -> bool:
    arguments: list[str | bytes] = []
    for (_, trace_id), content in zip(entries, contents, strict=True):
        arguments += (f"{trace_id}:{part}", msgspec.msgpack.encode(content))
    return bool(redis_link.run_script(_PUT, _keys(entries), arguments))


def get(part: str, entries: Sequence[Entry]) -> list[bytes | None]:
    found = redis_link.run_script(_GET, _keys(entries), [_trace_ids(entries), part])
    return [content or None for content in found] if found else [None] * len(entries)


def drop(entries: Sequence[Entry]) -> int | None:
    """How many parts there were to drop, or None if Redis is away."""
    return redis_link.run_script(_DROP, _keys(entries), [_trace_ids(entries)])


def sample(devices: int) -> Iterator[Entry]:
    """The entries of some devices; each call goes on where the last one stopped."""
    client: Any = redis_link.client()
    position, keys = client.scan(int(client.get("qapu:buffer_scan") or 0), match=f"{PREFIX}*", count=devices)
    client.set("qapu:buffer_scan", position, ex=60)
    for name in keys:
        _, fields = client.hscan(name, count=30)
        device_id = name.decode().removeprefix(PREFIX)
        yield from {(device_id, field.decode().partition(":")[0]) for field in fields}
