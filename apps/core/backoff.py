"""How long to wait before trying again. Stages, the outbox, calls to devices and partner feeds each have steps."""

from datetime import timedelta


class Backoff:
    def __init__(self, *seconds: int) -> None:
        self.seconds = seconds

    def after(self, failures: int) -> timedelta:
        """The last step repeats."""
        return timedelta(seconds=self.seconds[min(failures, len(self.seconds)) - 1] if failures else 0)

    def is_spent(self, failures: int) -> bool:
        """For work that is given up when each step has been waited once."""
        return failures > len(self.seconds)
