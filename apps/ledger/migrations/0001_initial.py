import datetime

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import apps.core.partitions


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("devices", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Head",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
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
                ("sequence", models.IntegerField(default=0, verbose_name="entries")),
                (
                    "hash",
                    models.BinaryField(
                        default=b"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
                    ),
                ),
                (
                    "start_sequence",
                    models.IntegerField(default=0, help_text="How many of its first entries retention has removed."),
                ),
                (
                    "start_hash",
                    models.BinaryField(
                        default=b"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
                    ),
                ),
                (
                    "kept_since",
                    models.DateTimeField(
                        default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC),
                        help_text="Retention has removed values or entries before.",
                    ),
                ),
                (
                    "days_since",
                    models.DateTimeField(
                        default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC),
                        help_text="Retention has removed windows before.",
                    ),
                ),
                ("key", models.CharField(max_length=16)),
                ("signature", models.BinaryField()),
            ],
            options={
                "verbose_name": "ledger",
                "db_table": "ledger_heads",
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "device_id",
                        "sequence",
                        "create_time",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("create_time", apps.core.partitions.PartitionTimeField()),
                ("device_time", models.DateTimeField()),
                ("subject", models.BigIntegerField(help_text="The stream id, or the day as YYYYMMDD.")),
                ("sequence", models.IntegerField()),
                ("kind", models.CharField(max_length=10)),
                ("digest", models.BinaryField()),
                ("hash", models.BinaryField()),
                (
                    "replaced",
                    models.BinaryField(help_text="MessagePack: the values that a correction replaced.", null=True),
                ),
                (
                    "device",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="devices.device",
                    ),
                ),
            ],
            options={
                "db_table": "ledger_transactions",
            },
        ),
    ]
