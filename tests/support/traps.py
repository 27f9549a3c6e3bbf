"""Makes a stage fail or hang for some rows, with a trigger in PostgreSQL. Qapu itself has no hook for tests."""

from contextlib import contextmanager

FAIL = "RAISE EXCEPTION 'trapped'"
GATE = 4242
WAIT_AT_GATE = f"PERFORM pg_advisory_xact_lock_shared({GATE})"


@contextmanager
def trap(execute, table, when, action=FAIL, times=10**9):
    """The first so many `times` that a row for which `when` holds is inserted, do `action`."""
    execute(
        f"""CREATE SEQUENCE trap_{table};
        CREATE FUNCTION trap_{table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF {when} THEN IF nextval('trap_{table}') <= {times} THEN {action}; END IF; END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER trap BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION trap_{table}()"""
    )
    try:
        yield
    finally:
        # By itself the drop locks the partitions before their table, and so can deadlock with a stage.
        execute(
            f"""SET CONSTRAINTS ALL IMMEDIATE; LOCK TABLE {table};
            DROP FUNCTION trap_{table} CASCADE; DROP SEQUENCE trap_{table}"""
        )
