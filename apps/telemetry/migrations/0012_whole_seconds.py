from django.db import migrations, models

MEASURED = ("voltage", "current", "power", "energy", "device", "register", "environment", "water", "location")
DERIVED = ("voltage", "current", "power", "energy")
MODELS = [
    "measurement",
    "synthesis",
    *(f"{each}measurements" for each in MEASURED),
    *(f"{each}synthesis" for each in DERIVED),
]


class Migration(migrations.Migration):
    dependencies = [("telemetry", "0011_partition_imported_intervals")]

    operations = [
        migrations.AlterField(
            model_name=name,
            name="create_time",
            field=models.DateTimeField(
                db_default=models.Func(output_field=models.DateTimeField(), template="CURRENT_TIMESTAMP(0)"),
                editable=False,
            ),
        )
        for name in MODELS
    ]
