import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0013_accepted_roles"),
        ("irrigation", "0004_day_totals"),
    ]

    operations = [
        migrations.CreateModel(
            name="RunInputFailure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField(null=True)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.device"
                    ),
                ),
            ],
            options={
                "db_table": "run_input_failures",
                "default_permissions": (),
            },
        ),
    ]
