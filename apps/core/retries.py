"""How often and when failed work is tried again. Stages, the outbox, partner feeds and calls to devices share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from apps.core.envelope import Error


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    max_retries: int | None  # None never gives up
    wait_seconds: Sequence[int]  # before the first retry, the second, and so on; the last one repeats

    def allows_retry(self, failures: int, error: Error | None = None) -> bool:
        if error and not error.retryable:
            return False
        return self.max_retries is None or failures <= self.max_retries

    def wait_after(self, failures: int) -> timedelta:
        return timedelta(seconds=self.wait_seconds[min(failures, len(self.wait_seconds)) - 1])
