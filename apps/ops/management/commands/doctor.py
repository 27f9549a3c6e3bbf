"""Each check returns what is wrong and how to mend it, or None."""

from collections.abc import Callable
from datetime import timedelta

import celery
from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Max, Q
from django.utils import timezone

from apps.commands.models import Command as DeviceCommand
from apps.commands.models import Reason, Status
from apps.core import locks, redis_link, sql
from apps.core.envelope import Fault
from apps.devices import addresses
from apps.heartbeat import pinging
from apps.ledger import heads
from apps.observer import health
from apps.telemetry import history, recutting

START = "Start Qapu with `qapu up`, with the same QAPU_HOME; if it runs, read {} in the home's logs."
UNREACHABLE_DEVICES = 3  # So many in a row point at Qapu's side, even if a call succeeded earlier in the day.


def check_postgresql() -> str | None:
    try:
        ((is_standby, is_durable),) = sql.fetch(
            "SELECT pg_is_in_recovery(), current_setting('fsync') = 'on'"
            " AND current_setting('synchronous_commit') <> 'off'"
        )
    except DatabaseError as error:
        return f"{str(error).splitlines()[0]}. {START.format('postgres.log')} With your own server, check DATABASE_URL."
    if is_standby:
        return "It is a read-only standby. Point DATABASE_URL at the primary."
    return None if is_durable else "A crash could lose accepted packets. Turn fsync on, and synchronous_commit not off."


def check_redis() -> str | None:
    if redis_link.attempt(lambda client: client.ping()):
        return None
    return f"It does not answer. {START.format('redis.log')} With your own server, check REDIS_URL."


def check_migrations() -> str | None:
    executor = MigrationExecutor(connection)
    missing = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return f"{len(missing)} are not applied. Run `qapu prepare`, or restart `qapu up`." if missing else None


def check_workers() -> str | None:
    idle = set(settings.CELERY_TASK_QUEUES)
    for seconds in (3, 15):  # On a busy machine, a healthy worker can miss the first question.
        replies = celery.current_app.control.inspect(timeout=seconds).active_queues() or {}
        idle -= {queue["name"] for queues in replies.values() for queue in queues}
        if not idle:
            return None
    return f"No worker serves {', '.join(sorted(idle))}. {START.format('the log of each worker')}"


def check_beat() -> str | None:
    if (tick := health.last_tick()) and timezone.now() - tick < timedelta(seconds=90):
        return None
    when = f"since {tick:%F %T} UTC" if tick else "yet"
    return f"No tick has run {when}. {START.format('beat.log')}"


def check_sender() -> str | None:
    query = "SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = l.database"
    query += " WHERE datname = current_database() AND classid = %s"
    if sql.fetch(query, [int(locks.Lock.SENDER)]):
        return None
    return f"No command can go out. {START.format('sender.log')}"


def check_calls() -> str | None:
    """One device can be out of reach for many reasons. When all that report are, the cause is on Qapu's side."""
    now = timezone.now()
    yesterday = now - timedelta(days=1)
    last_sent = DeviceCommand.objects.aggregate(time=Max("sent_time", default=history.BEGINNING))["time"]
    missed = DeviceCommand.objects.filter(
        Q(status=Status.QUEUED) | Q(create_time__gte=yesterday),
        reason=Reason.UNREACHABLE,
        sends=0,
        create_time__gte=last_sent,
        device__contact__last_seen__gte=now - addresses.MAX_ADDRESS_AGE,
    )
    devices = missed.values("device").distinct().count()
    if devices < (UNREACHABLE_DEVICES if last_sent > yesterday else 1):
        return None
    source = settings.QAPU_COMMAND_SOURCE_ADDRESS or "the address that the system chooses"
    return (
        f"Devices report, but none takes a call ({devices} tried). A modem's firewall takes commands only from the"
        f" addresses in its firmware, and Qapu calls from {source}. Set QAPU_COMMAND_SOURCE_ADDRESS to one of those,"
        " and check the route to the devices and QAPU_DEVICE_PORT."
    )


def check_pipeline() -> str | None:
    if (lag := health.lag(timezone.now())) <= health.LONGEST_LAG:
        return None
    return f"A packet has waited {lag.total_seconds():.0f} s. Read pipeline.log; under load, add workers."


def check_ping() -> str | None:
    try:
        pinging.open_socket().close()
    except Fault as fault:
        return fault.error.message
    return None


def check_ledger_key() -> str | None:
    return None if heads.keyring().signer else "Restore secrets/ledger in the home, or run `qapu ledger_key --rotate`."


def check_disk() -> str | None:
    if (free := health.free_share()) >= health.LEAST_FREE_SHARE:
        return None
    return f"Only {free:.0%} is free. Add space, or set a retention and run `qapu archive` and `qapu purge`."


# Each check, with those that must have passed for it to make sense
CHECKS: dict[Callable[[], str | None], list[Callable[[], str | None]]] = {
    check_postgresql: [],
    check_redis: [],
    check_migrations: [check_postgresql],
    check_workers: [check_redis],
    check_beat: [check_migrations],
    check_sender: [check_migrations],
    check_calls: [check_migrations],
    check_pipeline: [check_migrations],
    check_ledger_key: [check_migrations],
    check_ping: [],
    check_disk: [],
}


class Command(BaseCommand):
    help = "Check the servers, the processes, calls to devices, the lag, the ledger's key and the disk."

    def handle(self, **options: object) -> None:
        passed = set[object]()
        problems = 0
        for check, needs in CHECKS.items():
            name = check.__name__.removeprefix("check_").replace("_", " ")
            if not passed.issuperset(needs):
                self.stdout.write(f"  ?   {name}: not checked")
            elif problem := check():
                problems += 1
                self.stdout.write(self.style.ERROR(f"FAIL  {name}: {problem}"))
            else:
                passed.add(check)
                self.stdout.write(f"  ok  {name}")
        if check_migrations in passed and (recut := recutting.progress()):
            done = f"{recut.days_done} of {recut.days} days ({recut.percent}%)"
            self.stdout.write(
                f" ...  windows: {done} have been rebuilt after the upgrade; the rest have their old figures."
            )
        if problems:
            raise CommandError(f"Problems: {problems}.")
