"""Rate limits, counted in Redis. While Redis is down, those that guard a password refuse and the others allow."""

from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from apps.api.authentication import user_of
from apps.core import redis_link

# Requests per minute
ANONYMOUS = 60
PERSON = 1200
STAFF_OR_PROGRAM = 12_000


def allow(name: str, limit: int, seconds: int) -> bool:
    return redis_link.count([f"qapu:rate:{name}"], seconds)[0] <= limit


def allow_if_counted(name: str, limit: int, seconds: int) -> bool:
    return allow(name, limit, seconds) and bool(redis_link.attempt(lambda redis: redis.ping()))


def enforce(name: str, limit: int, seconds: int) -> None:
    if not allow(name, limit, seconds):
        raise Throttled(seconds)


class RequestsPerMinute(BaseThrottle):
    def allow_request(self, request: Request, view: object) -> bool:
        if not request.user.is_authenticated:
            return allow(request.META.get("REMOTE_ADDR", ""), ANONYMOUS, 60)
        user = user_of(request)
        # Commands are counted separately, so that an app that polls too much can still stop a pump.
        kind = "commands" if request.method != "GET" and getattr(view, "sends_commands", False) else "requests"
        return allow(f"{kind}:{user.pk}", STAFF_OR_PROGRAM if user.is_staff or user.is_program else PERSON, 60)

    def wait(self) -> float:
        return 60
