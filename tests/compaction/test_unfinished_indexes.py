"""A concurrent reindex cannot run in a transaction, so these tests commit."""

from datetime import UTC, datetime
from io import StringIO

import psycopg
import pytest
from django.core.management import call_command
from django.db import OperationalError, connection

from apps.core import partitions, sql
from apps.ledger.models import Entry

MONTH = partitions.of_day(Entry, datetime(2019, 1, 1, tzinfo=UTC).date())


@pytest.fixture
def db(django_db_setup, django_db_blocker):
    """It opens no transaction. Only for a fixture of this name does pytest-django make the test database."""
    with django_db_blocker.unblock():
        yield


@pytest.fixture
def partition(db, settings):
    settings.QAPU_COMPACT_AFTER_DAYS = 0
    partitions.ensure([Entry], [MONTH.start])
    yield MONTH.name
    sql.execute("RESET lock_timeout")
    sql.execute(f"DROP TABLE {MONTH.name}")
    partitions._known.clear()


def indexes():
    return dict(sql.fetch("SELECT indexrelid::regclass::text, indisvalid FROM pg_index"))


def cut_off_a_reindex(partition, lock):
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute(f"LOCK TABLE {partition} IN {lock} MODE")
        sql.execute("SET lock_timeout = '50ms'")
        with pytest.raises(OperationalError, match="lock timeout"):
            sql.execute(f"REINDEX TABLE CONCURRENTLY {partition}")
        sql.execute("RESET lock_timeout")


# It waits for writers before it builds the new indexes, and for readers before it drops the old ones.
@pytest.mark.parametrize("lock", ["ROW EXCLUSIVE", "ACCESS SHARE"], ids=["ccnew", "ccold"])
def test_the_next_run_drops_what_reindexes_that_were_cut_off_have_left(partition, lock):
    before = indexes()
    for _ in range(2):
        cut_off_a_reindex(partition, lock)
    call_command("compact", "--dry-run", stdout=StringIO())
    assert False in indexes().values()
    call_command("compact", stdout=StringIO())
    assert indexes() == before
