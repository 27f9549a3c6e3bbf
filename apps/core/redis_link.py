"""Redis holds nothing that PostgreSQL cannot supply again, so a call that fails is skipped, never an error."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import kombu.exceptions
import redis
from celery.canvas import Signature
from django.conf import settings
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

log = logging.getLogger(__name__)

PAUSE_SECONDS = 2  # after a time-out, or else a frozen Redis would add a second to every call
_paused_until = 0.0
_COUNT = """local counts = {}
for i, key in ipairs(KEYS) do
    counts[i] = redis.call('INCRBY', key, ARGV[2])
    if counts[i] == tonumber(ARGV[2]) then redis.call('EXPIRE', key, ARGV[1]) end
end return counts"""


@cache
def client() -> redis.Redis:
    once_more = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))  # for a connection gone stale
    return redis.Redis.from_url(settings.REDIS_URL, socket_timeout=1, socket_connect_timeout=1, retry=once_more)


def attempt(call: Callable[[redis.Redis], Any]) -> Any:
    """The call's result, or None if Redis is unreachable."""
    global _paused_until
    if time.monotonic() < _paused_until:
        return None
    started = time.monotonic()
    try:
        return call(client())
    except (redis.RedisError, kombu.exceptions.OperationalError, OSError) as error:
        log.warning("Redis is unreachable: %s", error)
        if time.monotonic() - started > 0.5:
            _paused_until = time.monotonic() + PAUSE_SECONDS
        return None


@cache
def _script(source: str) -> Script:
    return client().register_script(source)


def run_script(source: str, keys: list[str], arguments: Sequence[str | bytes | int]) -> Any:
    """Run Lua, which does a batch's work in one round trip."""
    return attempt(lambda _: _script(source)(keys, arguments))


def count(keys: list[str], seconds: int, amount: int = 1) -> list[int]:
    """Add to counters that start again so long after their first use. While Redis is unreachable, nothing adds up."""
    return run_script(_COUNT, keys, [seconds, amount]) or [amount] * len(keys)


def tally(name: str, key: str) -> None:
    """Count something for the metrics. Prometheus copes with counts that start again."""
    attempt(lambda redis: redis.hincrby(f"qapu:tally:{name}", key))


def tallies(name: str) -> dict[str, int]:
    found = attempt(lambda redis: redis.hgetall(f"qapu:tally:{name}")) or {}
    return {key.decode(): int(count) for key, count in found.items()}


def enqueue(work: "Signature[object]") -> bool:
    """Send a Celery message. It is only a wake-up call: a tick makes up for one that is lost."""
    return attempt(lambda _: work.apply_async()) is not None
