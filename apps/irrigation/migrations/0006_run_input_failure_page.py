import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0013_accepted_roles"),
        ("irrigation", "0005_run_input_failures"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="runinputfailure",
            options={"verbose_name": "broken run input", "verbose_name_plural": "broken run inputs"},
        ),
        migrations.AlterField(
            model_name="runinputfailure",
            name="device",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="devices.device",
                verbose_name="device",
            ),
        ),
        migrations.AlterField(
            model_name="runinputfailure",
            name="end_time",
            field=models.DateTimeField(null=True, verbose_name="end time"),
        ),
        migrations.AlterField(
            model_name="runinputfailure",
            name="start_time",
            field=models.DateTimeField(verbose_name="start time"),
        ),
    ]
