import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Block",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="create time"
                    ),
                ),
                ("table_name", models.CharField(db_collation="C", max_length=63)),
                (
                    "device_id",
                    models.CharField(db_collation="C", help_text="Empty for a table without devices.", max_length=21),
                ),
                (
                    "first_time",
                    models.DateTimeField(
                        help_text="The rows are in the order of the time that partitions their table."
                    ),
                ),
                ("last_time", models.DateTimeField()),
                ("lowest_id", models.BigIntegerField(help_text="Only for a table with an `id`.", null=True)),
                ("highest_id", models.BigIntegerField(null=True)),
                ("rows", models.IntegerField()),
                ("checksum", models.BinaryField(help_text="The SHA-256 of the content.")),
                (
                    "content",
                    models.BinaryField(
                        help_text="A Parquet file with the table's columns, except those that are all null."
                    ),
                ),
            ],
            options={
                "db_table": "blocks",
                "indexes": [
                    models.Index(
                        fields=["device_id", "table_name", "last_time", "first_time"], name="blocks_of_device"
                    ),
                    models.Index(fields=["table_name", "last_time"], name="blocks_of_table"),
                ],
            },
        ),
        # The content is compressed already.
        migrations.RunSQL("ALTER TABLE blocks ALTER content SET STORAGE EXTERNAL", migrations.RunSQL.noop),
    ]
