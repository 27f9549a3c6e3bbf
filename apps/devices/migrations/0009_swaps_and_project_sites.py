import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_member_role"),
        ("devices", "0008_labels"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="project",
            field=models.ForeignKey(
                blank=True,
                help_text="Its admins see and manage the site and its costs.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="sites",
                to="accounts.project",
                verbose_name="project",
            ),
        ),
        migrations.CreateModel(
            name="Swap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="create time"
                    ),
                ),
                ("time", models.DateTimeField()),
                (
                    "new",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.device"
                    ),
                ),
                (
                    "old",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.device"
                    ),
                ),
            ],
            options={
                "db_table": "swaps",
                "default_permissions": (),
            },
        ),
    ]
