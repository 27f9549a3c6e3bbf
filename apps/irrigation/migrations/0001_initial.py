import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("devices", "0009_swaps_and_project_sites"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Irrigation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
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
                ("start_time", models.DateTimeField(verbose_name="start time")),
                ("end_time", models.DateTimeField(verbose_name="end time")),
                ("start_is_uncertain", models.BooleanField(verbose_name="start is uncertain")),
                ("end_is_uncertain", models.BooleanField(verbose_name="end is uncertain")),
                (
                    "last_seen",
                    models.DateTimeField(
                        help_text="The time of the last packet that showed it.", verbose_name="last seen"
                    ),
                ),
                (
                    "is_open",
                    models.BooleanField(help_text="The pump's newest packet still shows it.", verbose_name="is open"),
                ),
                (
                    "ending",
                    models.CharField(editable=False, help_text="What the packet after it showed.", max_length=16),
                ),
                (
                    "end_reason",
                    models.CharField(
                        choices=[
                            ("asked", "Someone asked for a stop"),
                            ("planned", "Planned stop"),
                            ("protection", "A protection stopped it"),
                            ("power_cut", "Power cut or lost phase"),
                            ("relay", "A relay tripped"),
                            ("panel", "Stopped at the control panel"),
                            ("lost_contact", "Contact was lost"),
                        ],
                        max_length=12,
                        verbose_name="end reason",
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("api", "API"),
                            ("admin", "Admin"),
                            ("rule", "Rule"),
                            ("automation", "Automation"),
                            ("system", "System"),
                        ],
                        help_text="Empty for a start at the control panel.",
                        max_length=10,
                        verbose_name="source",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.device",
                        verbose_name="device",
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="started by",
                    ),
                ),
            ],
            options={
                "verbose_name": "irrigation",
                "verbose_name_plural": "irrigations",
                "db_table": "irrigations",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Outage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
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
                ("start_time", models.DateTimeField(verbose_name="start time")),
                ("end_time", models.DateTimeField(verbose_name="end time")),
                ("start_is_uncertain", models.BooleanField(verbose_name="start is uncertain")),
                ("end_is_uncertain", models.BooleanField(verbose_name="end is uncertain")),
                (
                    "last_seen",
                    models.DateTimeField(
                        help_text="The time of the last packet that showed it.", verbose_name="last seen"
                    ),
                ),
                (
                    "is_open",
                    models.BooleanField(help_text="The pump's newest packet still shows it.", verbose_name="is open"),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("power_cut", "Power cut"), ("lost_phase", "Lost phase")],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                (
                    "phases",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("running", "Pump running"),
                                ("phase_r", "Phase R"),
                                ("phase_s", "Phase S"),
                                ("phase_t", "Phase T"),
                                ("thermal_relay", "Thermal relay"),
                                ("motor_protection", "Motor protection"),
                            ],
                            max_length=16,
                        ),
                        help_text="Those that were missing at its start.",
                        size=None,
                        verbose_name="phases",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.device",
                        verbose_name="device",
                    ),
                ),
            ],
            options={
                "verbose_name": "outage",
                "verbose_name_plural": "outages",
                "db_table": "outages",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Outdated",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="create time"
                    ),
                ),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("is_history", models.BooleanField(help_text="It waits until new packets have been dealt with.")),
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
            options={
                "db_table": "irrigation_backlog",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Spell",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start_time", models.DateTimeField(verbose_name="start time")),
                ("end_time", models.DateTimeField(verbose_name="end time")),
                ("field", models.CharField(blank=True, max_length=100, verbose_name="field")),
                ("seconds", models.DecimalField(decimal_places=6, max_digits=24, verbose_name="seconds")),
                ("kwh", models.DecimalField(decimal_places=6, max_digits=24, null=True, verbose_name="energy (kWh)")),
                (
                    "estimated_kwh",
                    models.DecimalField(decimal_places=6, max_digits=24, verbose_name="estimated part (kWh)"),
                ),
                ("m3", models.DecimalField(decimal_places=6, max_digits=24, null=True, verbose_name="water (m³)")),
                (
                    "estimated_m3",
                    models.DecimalField(decimal_places=6, max_digits=24, verbose_name="estimated part (m³)"),
                ),
                (
                    "nameplate_m3",
                    models.DecimalField(
                        decimal_places=6, default=0, max_digits=24, verbose_name="from the nameplate (m³)"
                    ),
                ),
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
                (
                    "irrigation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="spells", to="irrigation.irrigation"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="spells",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="for user",
                    ),
                ),
            ],
            options={
                "verbose_name": "part",
                "verbose_name_plural": "parts",
                "db_table": "irrigation_spells",
            },
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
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
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField()),
                ("field", models.CharField(blank=True, max_length=100)),
                (
                    "device",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="devices.device",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "irrigation_assignments",
                "default_permissions": (),
                "indexes": [models.Index(fields=["device", "end_time"], name="irrigation__device__c884ba_idx")],
            },
        ),
        migrations.AddIndex(
            model_name="irrigation",
            index=models.Index(fields=["device", "end_time"], name="irrigation_by_end"),
        ),
        migrations.AddIndex(
            model_name="irrigation",
            index=models.Index(fields=["start_time"], name="irrigation_by_start"),
        ),
        migrations.AddIndex(
            model_name="outage",
            index=models.Index(fields=["device", "end_time"], name="outage_by_end"),
        ),
        migrations.AddIndex(
            model_name="outage",
            index=models.Index(fields=["start_time"], name="outage_by_start"),
        ),
        migrations.AddIndex(
            model_name="outdated",
            index=models.Index(fields=["device"], name="irrigation__device__59594c_idx"),
        ),
        migrations.AddIndex(
            model_name="spell",
            index=models.Index(fields=["device", "start_time"], name="irrigation__device__f7e517_idx"),
        ),
    ]
