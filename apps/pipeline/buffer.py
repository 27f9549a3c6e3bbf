"""`device_buffer:{device_id}` in Redis: what the stages hand to each other.

It is a hash with a field `{trace_id}:{part}` for each part of each packet in flight. Every part can be rebuilt from
PostgreSQL, so a missing one costs only time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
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
# This gets the trace ids as one text, since the Redis client is slow over each argument.
_DROP = f"""local dropped, i = 0, 0 for id in string.gmatch(ARGV[1], '%S+') do
    i = i + 1
    dropped = dropped + redis.call('HDEL', KEYS[i], {", ".join(f"id .. ':{part}'" for part in PARTS)})
end return dropped"""


def _keys(entries: Sequence[Entry]) -> list[str]:
    return [PREFIX + device_id for device_id, _ in entries]


def put(part: str, entries: Sequence[Entry], contents: Sequence[object]) -> bool:
    arguments: list[str | bytes] = []
    for (_, trace_id), content in zip(entries, contents, strict=True):
        arguments += (f"{trace_id}:{part}", msgspec.msgpack.encode(content))
    return bool(redis_link.run_script(_PUT, _keys(entries), arguments))


def get(parts: Sequence[str], entries: Sequence[Entry]) -> dict[str, list[bytes | None]]:
    """Return each part of each entry. This is no script, because Lua would copy and hash all that it returns."""
    fields = defaultdict(list)
    for device_id, trace_id in entries:
        for part in parts:
            fields[device_id].append(f"{trace_id}:{part}")
    pipeline = redis_link.client().pipeline(transaction=False)
    for device_id, own in fields.items():
        pipeline.execute_command("HMGET", PREFIX + device_id, *own)
    replies = redis_link.attempt(lambda _: pipeline.execute()) or [repeat(None)] * len(fields)
    contents = dict(zip(fields, map(iter, replies), strict=True))
    found = [next(contents[device_id]) for device_id, _ in entries for _ in parts]
    return {part: found[index :: len(parts)] for index, part in enumerate(parts)}


def drop(entries: Sequence[Entry]) -> int | None:
    """How many parts there were to drop, or None if Redis is away."""
    return redis_link.run_script(_DROP, _keys(entries), [" ".join([trace_id for _, trace_id in entries])])


def sample(devices: int) -> Iterator[Entry]:
    """The entries of some devices; each call goes on where the last one stopped."""
    client: Any = redis_link.client()
    position, keys = client.scan(int(client.get("qapu:buffer_scan") or 0), match=f"{PREFIX}*", count=devices)
    client.set("qapu:buffer_scan", position, ex=60)
    for name in keys:
        _, fields = client.hscan(name, count=30)
        device_id = name.decode().removeprefix(PREFIX)
        yield from {(device_id, field.decode().partition(":")[0]) for field in fields}
