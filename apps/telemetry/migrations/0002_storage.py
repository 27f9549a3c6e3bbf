from django.db import migrations

# Every packet rewrites its day and its device's latest values, each a few KB. A row that is compressed, kept in line
# and given room for its next version is rewritten within its page, so these tables grow no faster than their content.
REWRITTEN_IN_PLACE = """
    ALTER TABLE {table} SET (fillfactor = 30), ALTER {column} SET STORAGE MAIN;
    DO $$ BEGIN
        ALTER TABLE {table} ALTER {column} SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN NULL;
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [("telemetry", "0001_initial")]

    operations = [
        migrations.RunSQL([REWRITTEN_IN_PLACE.format(table=table, column=column)], migrations.RunSQL.noop)
        for table, column in (("windows_1d", "statistics"), ("latest_values", "content"))
    ]
