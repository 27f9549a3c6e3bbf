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
            name="Rounds",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("start_time", models.DateTimeField()),
                ("problem", models.CharField(blank=True, max_length=200)),
            ],
            options={
                "db_table": "heartbeat_rounds",
            },
        ),
        migrations.CreateModel(
            name="Availability",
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
                    "pk",
                    models.CompositePrimaryKey(
                        "sim_id", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("pings", models.IntegerField()),
                ("answered", models.IntegerField()),
                (
                    "sim",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.sim"
                    ),
                ),
            ],
            options={
                "db_table": "sim_availability",
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "sim_id", "create_time", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("create_time", apps.core.partitions.PartitionDayField()),
                ("rtt_ms", models.FloatField(help_text="Null if no answer came.", null=True)),
                (
                    "sim",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="devices.sim",
                    ),
                ),
            ],
            options={
                "db_table": "heartbeats",
            },
        ),
        migrations.CreateModel(
            name="Connectivity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "update_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("unknown", "Unknown"),
                            ("online", "Online"),
                            ("degraded", "Degraded"),
                            ("offline", "Offline"),
                        ],
                        max_length=8,
                    ),
                ),
                ("since", models.DateTimeField()),
                ("failures", models.IntegerField(default=0, help_text="In a row.")),
                ("rtt_ms", models.FloatField(null=True, verbose_name="round trip (ms)")),
                ("answer_time", models.DateTimeField(null=True, verbose_name="last answer")),
                (
                    "device",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.device"
                    ),
                ),
                (
                    "sim",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="connectivity",
                        to="devices.sim",
                        verbose_name="SIM",
                    ),
                ),
            ],
            options={
                "verbose_name": "connection",
                "db_table": "connectivity_state",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("sim", None), ("device", None), _connector="XOR"), name="a_sim_or_a_device"
                    )
                ],
            },
        ),
    ]
