from datetime import datetime

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

FILL = """
    UPDATE manufacturer_models SET kind = CASE name WHEN 'PowerStat' THEN 'pump' ELSE 'weather_station' END
    WHERE name IN ('PowerStat', 'WeatherStat') AND equipment_type_id IS NULL;
    UPDATE devices d SET kind = m.kind FROM manufacturer_models m WHERE m.id = d.model_id;
    INSERT INTO stations (device_id) SELECT device_id FROM devices ORDER BY device_id;
    SET CONSTRAINTS ALL IMMEDIATE
"""
SWAP, TRANSFER = "device.replaced.v1", "device.transferred.v1"


def find_successors(apps):
    """For each device that was swapped out and not used since, the device that is now at its motor."""
    placements = apps.get_model("devices", "Placement").objects
    events = apps.get_model("core", "LoggedEvent").objects.filter(topic="qapu.system.audit", event__in=[SWAP, TRANSFER])
    successors = {}
    for event in events.order_by("id").iterator():
        old = event.device_id
        successors.pop(old, None)
        if event.event == SWAP:
            new, time = event.envelope["data"]["new"], datetime.fromisoformat(event.envelope["meta"]["produced_at"])
            successors = {
                device: new if successor == old else successor
                for device, successor in successors.items()
                if new not in (device, successor)  # The new device has left whatever motor it had.
            }
            if not placements.filter(device=old, start_time__gt=time).exists():
                successors[old] = new
    return successors


def point_at_motors(apps, schema_editor):
    """A stop for a device that was swapped out goes on to its motor."""
    stations = apps.get_model("devices", "Station").objects
    for device, successor in find_successors(apps).items():
        motor = stations.filter(device=successor).first()
        stations.filter(device=device, device__is_active=False).update(swapped_from=motor)


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
        ("devices", "0003_lowest_firmware"),
    ]

    operations = [
        migrations.AddField(
            model_name="device",
            name="failed_inputs",
            field=django.contrib.postgres.fields.ArrayField(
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
                blank=True,
                db_default=[],
                default=list,
                help_text="Inputs that are broken. They no longer refuse a start or trigger a rule.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="kind",
            field=models.CharField(
                blank=True,
                choices=[("pump", "Pump"), ("weather_station", "Weather station")],
                db_default="",
                editable=False,
                help_text="From its model, or else from its packets.",
                max_length=15,
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="resume_after_power_cut",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Start a timed run again when the power is back, even if someone is at the motor.",
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="start_sec",
            field=models.PositiveIntegerField(
                db_default=15,
                default=15,
                help_text="How long the current and under-voltage templates wait after a start. A soft starter may need more.",
                validators=[django.core.validators.MaxValueValidator(600)],
                verbose_name="starting time (seconds)",
            ),
        ),
        migrations.AddField(
            model_name="manufacturermodel",
            name="kind",
            field=models.CharField(
                blank=True,
                choices=[("pump", "Pump"), ("weather_station", "Weather station")],
                help_text="For a model of device. Empty lets its packets decide.",
                max_length=15,
            ),
        ),
        migrations.CreateModel(
            name="Station",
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
                    "device",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="station", to="devices.device"
                    ),
                ),
                (
                    "swapped_from",
                    models.ForeignKey(
                        help_text="Where its device was until it was swapped out.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="devices.station",
                    ),
                ),
            ],
            options={
                "db_table": "stations",
            },
        ),
        migrations.RunSQL(FILL),
        migrations.RunPython(point_at_motors),
    ]
