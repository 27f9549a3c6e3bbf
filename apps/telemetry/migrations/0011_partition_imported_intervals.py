"""Partitions `imported_intervals` by month, so that it can be compacted. That needs a new table."""

import django.db.models.deletion
import django.db.models.functions.datetime
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from apps.core import partitions, sql

COLUMNS = "create_time, device_id, variable, device_time, end_time"
SET_ASIDE = f"CREATE TEMPORARY TABLE old_intervals ON COMMIT DROP AS SELECT {COLUMNS} FROM imported_intervals"
BRING_BACK = f"INSERT INTO imported_intervals ({COLUMNS}) TABLE old_intervals"


def make_partitions(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    months = sql.fetch("SELECT DISTINCT date_trunc('month', device_time, 'UTC') FROM old_intervals")
    partitions.ensure([apps.get_model("telemetry", "ImportedInterval")], (month for (month,) in months))


class Migration(migrations.Migration):
    dependencies = [("telemetry", "0010_water")]

    operations = [
        migrations.RunSQL(SET_ASIDE, BRING_BACK),
        migrations.DeleteModel("ImportedInterval"),
        migrations.CreateModel(
            name="ImportedInterval",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="create time"
                    ),
                ),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "device_id",
                        "variable",
                        "device_time",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("variable", models.CharField(db_collation="C", max_length=64)),
                ("device_time", partitions.PartitionTimeField()),
                ("end_time", models.DateTimeField()),
                (
                    "device",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="devices.device",
                        verbose_name="device",
                    ),
                ),
            ],
            options={"db_table": "imported_intervals"},
        ),
        migrations.RunPython(make_partitions, migrations.RunPython.noop),
        migrations.RunSQL(BRING_BACK, SET_ASIDE),
    ]
