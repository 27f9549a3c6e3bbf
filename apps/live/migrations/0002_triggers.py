"""Notes in `live_changes` what apps are to be told of, with one row for each statement that changes any of it."""

from django.db import migrations

# Each subject's table, its key, and the columns whose change is news
WATCHED = {
    "values": ("latest_values", "device_id", "content"),
    "pumps": ("pumps", "station_id", "state - 'heard_at'"),  # Even a packet that says nothing new moves that time.
    "switches": ("pumps", "station_id", "is_running"),
    "commands": ("commands", "id", "status, reason, followed"),
    "lockouts": ("lockouts", "id", "clear_time, clears_itself"),
    "alarms": ("alarms", "id", "reset_time, acknowledge_time"),
    "notices": ("notices", "id", "title"),
}

# A join of the two sets of rows would keep the plan that was made for one row, and be slow for a batch. EXCEPT is not.
CREATE = """
CREATE FUNCTION note_{subject}() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed text[];
BEGIN
    IF TG_OP = 'INSERT' THEN
        SELECT array_agg({key}::text) INTO changed FROM new_rows;
    ELSE
        SELECT array_agg({key}::text) INTO changed
        FROM (SELECT {key}, {columns} FROM new_rows EXCEPT SELECT {key}, {columns} FROM old_rows) AS different;
    END IF;
    IF changed IS NOT NULL THEN
        INSERT INTO live_changes (transaction_id, subject, keys)
        VALUES (pg_current_xact_id()::text::bigint, '{subject}', changed);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER note_new_{subject} AFTER INSERT ON {table} REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION note_{subject}();
CREATE TRIGGER note_changed_{subject} AFTER UPDATE ON {table} REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION note_{subject}();
"""


class Migration(migrations.Migration):
    dependencies = [
        ("live", "0001_initial"),
        ("actions", "0004_default_steps"),
        ("commands", "0004_labels"),
        ("notifications", "0004_password_reset_job"),
        ("telemetry", "0009_catch_ups"),
    ]

    operations = [
        migrations.RunSQL(
            [CREATE.format(subject=subject, table=table, key=key, columns=columns)],
            f"DROP FUNCTION note_{subject} CASCADE",
        )
        for subject, (table, key, columns) in WATCHED.items()
    ]
