"""Tables that grow with every packet have a partition a month, so that old data leaves without bloat.

A model asks for this by having one of the fields below. A month's partition is made when the first row needs it,
so neither an old recording nor a long shutdown meets a missing one, and there is no default partition.
"""

import time
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from django.db import OperationalError, connection, models, transaction
from psycopg.sql import SQL, Composed, Identifier, Literal

from apps.core import ids, locks, sql

SAFE_FROM_DROPPING = timedelta(hours=12)  # after its end; nothing drops a partition until a day has passed
STATISTICS_TARGET = 20  # ANALYZE then samples 6,000 rows, and by default 30,000.
_known: set[str] = set()


class PartitionKey:
    suffix = "%Y_%m"
    longest = timedelta(days=31)

    def start_of(self, day: date) -> datetime:
        return datetime(day.year, day.month, 1, tzinfo=UTC)

    def end_of(self, start: datetime) -> datetime:
        return self.start_of(start + self.longest)

    def bound(self, time: datetime) -> str:
        return time.isoformat()


MONTHS = PartitionKey()


class PartitionTimeField(PartitionKey, models.DateTimeField):
    pass


class PartitionDayField(PartitionKey, models.DateTimeField):
    """A partition a day, for rows that are kept for days."""

    suffix = "%Y_%m_%d"
    longest = timedelta(days=1)

    def start_of(self, day: date) -> datetime:
        return datetime(day.year, day.month, day.day, tzinfo=UTC)


class PartitionTraceField(PartitionKey, models.CharField):
    """A UUID v7 as text. It sorts by time, so it can be both the partition key and unique."""

    def bound(self, time: datetime) -> str:
        return ids.lowest_trace_id(time)


def partition_key(model: type[models.Model]) -> Any:
    return next((field for field in model._meta.local_fields if isinstance(field, PartitionKey)), None)


class Partition(NamedTuple):
    name: str
    start: datetime
    end: datetime


@lru_cache(maxsize=4096)
def of_day(model: type[models.Model], day: date) -> Partition:
    key = partition_key(model)
    start = key.start_of(day)
    return Partition(f"{model._meta.db_table}_{day:{key.suffix}}", start, key.end_of(start))


def ensure(tables: Iterable[type[models.Model]], times: Iterable[datetime]) -> None:
    """Make the partitions that rows with these UTC times need. Within a transaction, they stay until it ends."""
    days = set(map(datetime.date, times))
    wanted = {of_day(model, day): model for model in tables for day in days}
    limit = datetime.now(UTC) - SAFE_FROM_DROPPING
    if not (unsure := {each.name: each for each in wanted if each.end < limit or each.name not in _known}):
        return
    if connection.in_atomic_block and (old := {wanted[each]._meta.db_table for each in wanted if each.end < limit}):
        sql.execute(f"LOCK TABLE ONLY {', ONLY '.join(sorted(old))} IN ROW EXCLUSIVE MODE")
    if _missing(list(unsure)):
        with transaction.atomic():
            locks.hold(locks.Lock.PARTITIONS)
            for name in _missing(list(unsure)):
                _create(wanted[unsure[name]], unsure[name])
    transaction.on_commit(lambda: _known.update(unsure))


def _missing(names: list[str]) -> list[str]:
    query = "SELECT relname::text FROM pg_class WHERE relname = ANY(%s::name[]) AND pg_table_is_visible(oid)"
    return sorted(set(names) - {name for (name,) in sql.fetch(query, [names])})


def _create(model: type[models.Model], partition: Partition) -> None:
    key = partition_key(model)
    # Unlike CREATE TABLE ... PARTITION OF, attaching blocks no reader or writer of the table.
    statements = SQL(
        "CREATE TABLE {part} (LIKE {table} INCLUDING CONSTRAINTS INCLUDING STORAGE);"
        "ALTER TABLE {part} {statistics};"
        "ALTER TABLE {table} ATTACH PARTITION {part} FOR VALUES FROM ({start}) TO ({end})"
    )
    sql.execute(
        statements.format(
            part=Identifier(partition.name),
            table=Identifier(model._meta.db_table),
            statistics=SQL(", ").join(map(_statistics, model._meta.concrete_fields)),
            start=Literal(key.bound(partition.start)),
            end=Literal(key.bound(partition.end)),
        )
    )


def _statistics(field: models.Field) -> Composed:
    """PostgreSQL analyses a partition again and again as it fills. No query's plan depends on a measured value."""
    target = 0 if isinstance(field, models.FloatField | models.BinaryField) else STATISTICS_TARGET
    return SQL("ALTER {} SET STATISTICS {}").format(Identifier(str(field.column)), target)


def existing(model: type[models.Model]) -> list[Partition]:
    """Oldest first."""
    key, table = partition_key(model), model._meta.db_table
    names = sql.fetch(
        "SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = %s::regclass ORDER BY 1", [table]
    )
    starts = {name: datetime.strptime(name, f"{table}_{key.suffix}").replace(tzinfo=UTC) for (name,) in names}
    return [Partition(name, start, key.end_of(start)) for name, start in starts.items()]


def size(partition: Partition) -> int:
    """Return the bytes of its rows, which count deleted ones until a vacuum finds that no transaction can see them."""
    return int(sql.fetch("SELECT pg_relation_size(%s)", [partition.name])[0][0])


def drop(model: type[models.Model], partition: Partition, *, if_empty: bool = False) -> bool:
    """This needs the whole table for an instant, and packets queue behind the wait. So it waits only briefly."""
    for _ in range(20):
        try:
            with transaction.atomic():
                sql.execute(f"SET LOCAL lock_timeout = '200ms'; LOCK TABLE ONLY {model._meta.db_table}")
                if if_empty and size(partition):
                    return False
                sql.execute(f"DROP TABLE {partition.name}")
            return True
        except OperationalError as error:
            if getattr(error.__cause__, "sqlstate", None) != "55P03":
                raise
            time.sleep(0.5)
    return False
