"""Limits that guard money or an account. PostgreSQL counts them, so they hold without Redis and across servers.

Looking at a counter locks it until the transaction ends, so parallel requests cannot all pass before one is counted.
A transaction takes the counters of an address first, then those of a person, of a number and of the total.
"""

import math
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from apps.codes.models import Counter
from apps.core import sql
from apps.core.envelope import Fault

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)

LOCK_COUNTER = """
    INSERT INTO limit_counters AS old (key, count, expire_time) VALUES (%(key)s, 0, %(end)s)
    ON CONFLICT (key) DO UPDATE SET
        count = CASE WHEN old.expire_time > %(now)s THEN old.count ELSE 0 END,
        expire_time = CASE WHEN old.expire_time > %(now)s AND old.count > 0 THEN old.expire_time ELSE %(end)s END
    RETURNING count, expire_time
"""


class LimitReached(Fault):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = math.ceil(wait.total_seconds())
        message = _("There have been too many tries. Try again in {} minutes.").format(math.ceil(self.seconds / 60))
        super().__init__("THROTTLED", message, details={"retry_after_sec": self.seconds})


@dataclass(frozen=True)
class Limit:
    """At most so many in a period, which begins with the first of them."""

    name: str
    most: int
    period: timedelta

    def check(self, subject: object) -> int:
        """Return how many the subject has left, or raise if that is none."""
        now = timezone.now()
        ((count, end),) = sql.fetch(LOCK_COUNTER, {"key": self._key(subject), "now": now, "end": now + self.period})
        if count >= self.most:
            raise LimitReached(end - now)
        return self.most - count

    def add(self, subject: object, amount: int = 1) -> None:
        """Call `check` first, in the same transaction."""
        Counter.objects.filter(key=self._key(subject)).update(count=F("count") + amount)

    def spend(self, subject: object) -> None:
        self.check(subject)
        self.add(subject)

    def try_to_spend(self, subject: object) -> bool:
        try:
            self.spend(subject)
        except LimitReached:
            return False
        return True

    def _key(self, subject: object) -> str:
        return salted_hmac("limit", f"{self.name} {subject}", algorithm="sha256").hexdigest()
