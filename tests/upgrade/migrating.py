"""Migrating takes long, so one run serves all the tests that use the `migrated` fixture."""

from django.db import connection

PREPARATIONS = []


def before_migrating(prepare):
    """Have `prepare(release, cursor)` change the release's rows by SQL. Tests get its result as `migrated[prepare]`."""
    PREPARATIONS.append(prepare)
    return prepare


def count_rows(cursor):
    tables = connection.introspection.table_names(cursor)
    return {table: cursor.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0] for table in tables}
