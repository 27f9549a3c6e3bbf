import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0008_labels"),
        ("pipeline", "0005_labels"),
    ]

    operations = [
        migrations.CreateModel(
            name="WaterState",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="create time"
                    ),
                ),
                (
                    "update_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="update time"
                    ),
                ),
                (
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="devices.device",
                    ),
                ),
                ("sends_amounts", models.BooleanField(help_text="It has sent a WATER_DELTA of its own.")),
                (
                    "content",
                    models.BinaryField(help_text="MessagePack. Null if it must be worked out again.", null=True),
                ),
            ],
            options={
                "db_table": "water_states",
            },
        ),
        migrations.AddField(
            model_name="counterreading",
            name="since",
            field=models.DateTimeField(
                help_text="For water: the reading from which the amount was counted.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="counterreading",
            name="energy",
            field=models.CharField(db_collation="C", max_length=5),
        ),
        # Every packet of such a device rewrites its row.
        migrations.RunSQL("ALTER TABLE water_states SET (fillfactor = 50)", migrations.RunSQL.noop),
    ]
