from django.db.migrations import RunSQL


def rewritten_often(table: str) -> RunSQL:
    """Leave pages half empty in a table whose rows each packet rewrites, so that an update touches no index."""
    return RunSQL(f"ALTER TABLE {table} SET (fillfactor = 50)", RunSQL.noop)
