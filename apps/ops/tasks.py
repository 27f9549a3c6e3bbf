import subprocess
import sys

from celery import shared_task
from django.db import connection
from django.utils import timezone

from apps.core import locks, sql, ticks
from apps.core.envelope import Cause, Error, printable
from apps.core.publishing import publish
from apps.ops import events
from apps.ops.retention import expiry

LONGEST_SECONDS = 23 * 3600  # A pool of threads does not enforce it as a task's time limit.


@shared_task(queue="qapu.retention", time_limit=LONGEST_SECONDS)
@ticks.tick
def expire() -> None:
    """Finding what has expired may read a whole table, such as a large fleet's year of messages."""
    sql.execute(f"SET statement_timeout = '{LONGEST_SECONDS}s'")
    try:
        expiry.expire(timezone.now())
    finally:
        sql.execute("RESET statement_timeout")


@shared_task(queue="qapu.retention", time_limit=LONGEST_SECONDS)
def run_command(*arguments: str) -> None:
    """The command may take hours and much memory, so it runs in a process of its own, and gives way to packets."""
    command = ["nice", "-n", "15", sys.executable, "-m", "django", *arguments]
    with locks.for_session(locks.Lock.RETENTION, " ".join(arguments)) as is_ours:
        if not is_ours:  # Yesterday's run is still at work.
            return
        done = subprocess.run(command, capture_output=True, text=True)
        if not connection.is_usable():  # PostgreSQL has restarted meanwhile, and the alert needs a new connection.
            connection.close()
    if done.returncode:
        publish(events.Failed(Cause(), Error("RETENTION_ERROR", _problem(done), retryable=True), command=arguments[0]))


def _problem(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode < 0:
        return f"It was killed by signal {-done.returncode}. The machine may have run out of memory."
    return printable(done.stderr.strip().rpartition("\n")[2], 500)
