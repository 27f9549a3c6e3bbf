from django.db import migrations

# These two are queues: vacuum them by how much has passed through.
QUEUE = """
    ALTER TABLE {} SET (
        autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000, autovacuum_vacuum_cost_delay = 0
    )
"""


class Migration(migrations.Migration):
    dependencies = [("pipeline", "0001_initial")]

    operations = [
        migrations.RunSQL(QUEUE.format(table), migrations.RunSQL.noop)
        for table in ("pipeline_checkpoints", "pipeline_batches")
    ]
