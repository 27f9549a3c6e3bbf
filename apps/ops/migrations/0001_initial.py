import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Archive",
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
                ("table", models.CharField(max_length=63)),
                ("start_time", models.DateTimeField()),
                ("end_time", models.DateTimeField()),
                ("file", models.CharField(max_length=300, unique=True)),
                ("rows", models.BigIntegerField()),
                ("size", models.BigIntegerField(help_text="In bytes.")),
                ("sha256", models.CharField(max_length=64, verbose_name="SHA-256")),
                (
                    "fingerprint",
                    models.CharField(
                        help_text="Of the rows in the database, when they were written out.", max_length=60
                    ),
                ),
                ("purge_time", models.DateTimeField(help_text="When its rows left the database.", null=True)),
                ("restore_time", models.DateTimeField(help_text="When they last came back.", null=True)),
            ],
            options={
                "db_table": "archives",
            },
        ),
    ]
