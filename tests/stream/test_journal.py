"""The journal, with transactions that really commit."""

from contextlib import contextmanager

import psycopg
from django.db import connection

from apps.live import journal

NOTE = "INSERT INTO live_changes (transaction_id, subject, keys) VALUES (pg_current_xact_id()::text::int8, 't', %s)"


@contextmanager
def writer():
    parameters = connection.get_connection_params() | {"cursor_factory": psycopg.Cursor}
    with psycopg.connect(**parameters) as other:
        try:
            yield other
        finally:
            other.execute("DELETE FROM live_changes")
            other.commit()


def test_each_change_is_read_once_after_its_commit_in_whatever_order_they_commit(db):
    with writer() as slow, writer() as quick:
        position = journal.position()
        slow.execute(NOTE, [["slow"]])
        quick.execute(NOTE, [["quick"]])
        quick.commit()
        position, changes = journal.read(position)
        assert changes == {"t": {"quick"}}
        slow.commit()
        position, changes = journal.read(position)
        assert changes == {"t": {"slow"}}
        assert journal.read(position)[1] == {}
