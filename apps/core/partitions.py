"""Tables that grow with every packet have a partition a month, so that old data leaves without bloat.

A model asks for this by having one of the two fields below. A month's partition is made when the first row needs it,
so neither an old recording nor a long shutdown meets a missing one, and there is no default partition.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from django.db import models, transaction
from psycopg.sql import SQL, Identifier, Literal

from apps.core import ids, locks, sql

_known: set[str] = set()  # only this month's, which no retention will drop while this process remembers it


class PartitionTimeField(models.DateTimeField):
    def bound(self, month: datetime) -> str:
        return month.isoformat()


class PartitionTraceField(models.CharField):
    """A UUID v7 as text. It sorts by time, so it can be both the partition key and unique."""

    def bound(self, month: datetime) -> str:
        return ids.lowest_trace_id(month)


def partition_key(model: type[models.Model]) -> PartitionTimeField | PartitionTraceField | None:
    fields = model._meta.local_fields
    return next((field for field in fields if isinstance(field, PartitionTimeField | PartitionTraceField)), None)


def ensure(tables: Iterable[type[models.Model]], times: Iterable[datetime]) -> None:
    """Make the partitions that rows with these UTC times need."""
    months = {datetime(*month, 1, tzinfo=UTC) for month in {(time.year, time.month) for time in times}}
    wanted = {f"{model._meta.db_table}_{month:%Y_%m}": (model, month) for model in tables for month in months}
    if not (unsure := sorted(wanted.keys() - _known)):
        return
    if _missing(unsure):
        with transaction.atomic():
            locks.hold(locks.Lock.PARTITIONS)
            for name in _missing(unsure):
                _create(name, *wanted[name])
    this_month = f"{datetime.now(UTC):%Y_%m}"
    transaction.on_commit(lambda: _known.update(name for name in unsure if name.endswith(this_month)))


def _missing(names: list[str]) -> list[str]:
    query = "SELECT relname::text FROM pg_class WHERE relname = ANY(%s::name[]) AND pg_table_is_visible(oid)"
    return sorted(set(names) - {name for (name,) in sql.fetch(query, [names])})


def _create(name: str, model: type[models.Model], month: datetime) -> None:
    key = partition_key(model)
    assert key, f"{model} is not partitioned"
    following = (month + timedelta(days=32)).replace(day=1)
    # Unlike CREATE TABLE ... PARTITION OF, attaching blocks no reader or writer of the table.
    statements = SQL(
        "CREATE TABLE {part} (LIKE {table} INCLUDING CONSTRAINTS INCLUDING STORAGE);"
        "ALTER TABLE {table} ATTACH PARTITION {part} FOR VALUES FROM ({start}) TO ({end})"
    )
    sql.execute(
        statements.format(
            part=Identifier(name),
            table=Identifier(model._meta.db_table),
            start=Literal(key.bound(month)),
            end=Literal(key.bound(following)),
        )
    )
