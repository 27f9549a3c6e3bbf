import django.db.models.functions.datetime
from django.db import migrations, models

import apps.core.partitions


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="CompletedCount",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("slot", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("packets", models.BigIntegerField()),
            ],
            options={
                "db_table": "observer_counts",
            },
        ),
        migrations.CreateModel(
            name="DailySummary",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("completed", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("retries", models.BigIntegerField()),
                ("devices", models.IntegerField()),
                ("slowest_ms", models.IntegerField(verbose_name="slowest (ms)")),
                ("mean_ms", models.JSONField(verbose_name="mean times (ms)")),
            ],
            options={
                "verbose_name_plural": "daily summaries",
                "db_table": "observer_daily_summaries",
            },
        ),
        migrations.CreateModel(
            name="PipelineRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("stream_id", models.BigIntegerField(null=True)),
                ("started_at", models.DateTimeField()),
                ("completed_at", models.DateTimeField()),
                ("ingest_process_ms", models.IntegerField(null=True)),
                ("stream_process_ms", models.IntegerField(null=True)),
                ("calibration_process_ms", models.IntegerField(null=True)),
                ("raw_writer_process_ms", models.IntegerField(null=True)),
                ("synthesis_process_ms", models.IntegerField(null=True)),
                ("window_process_ms", models.IntegerField(null=True)),
                ("rule_process_ms", models.IntegerField(null=True)),
                ("end_to_end_ms", models.IntegerField()),
                ("retry_total", models.IntegerField()),
                ("attempt_total", models.IntegerField()),
                ("error_total", models.IntegerField()),
                ("cleanup_done", models.BooleanField()),
                ("error_rate_pct", models.DecimalField(decimal_places=2, max_digits=5)),
                ("trace_id", apps.core.partitions.PartitionTraceField(db_collation="C", max_length=64)),
                ("start_event", models.CharField(max_length=64)),
                ("device_id", models.CharField(db_collation="C", max_length=21)),
                (
                    "terminal_status",
                    models.CharField(
                        choices=[("completed", "completed"), ("permanent_failed", "permanent_failed")], max_length=24
                    ),
                ),
                ("failed_stage", models.CharField(max_length=40, null=True)),
                ("buffer_key", models.CharField(max_length=80, null=True)),
            ],
            options={
                "verbose_name": "run",
                "db_table": "observer_pipeline_runs",
                "indexes": [
                    models.Index(fields=["device_id", "completed_at"], name="runs_by_device_id"),
                    models.Index(fields=["terminal_status", "completed_at"], name="runs_by_terminal_status"),
                    models.Index(fields=["error_rate_pct", "completed_at"], name="runs_by_error_rate_pct"),
                    models.Index(fields=["failed_stage", "completed_at"], name="runs_by_failed_stage"),
                ],
                "constraints": [models.UniqueConstraint(fields=("trace_id",), name="one_run_a_trace")],
            },
        ),
    ]
