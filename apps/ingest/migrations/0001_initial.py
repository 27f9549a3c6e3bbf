import django.db.models.functions.datetime
from django.db import migrations, models

import apps.core.partitions


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="PacketKey",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "claimed_time", "fingerprint", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "claimed_time",
                    apps.core.partitions.PartitionTimeField(
                        help_text="Read as UTC if it has no offset; 1970 if it is unusable."
                    ),
                ),
                ("fingerprint", models.BigIntegerField()),
                ("create_time", models.DateTimeField()),
                ("copies", models.IntegerField()),
            ],
            options={
                "db_table": "packet_keys",
            },
        ),
        migrations.CreateModel(
            name="RefusedPacket",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
                ("device_id", models.CharField(max_length=21, null=True)),
                ("address", models.GenericIPAddressField(null=True)),
                ("error_code", models.CharField(max_length=40)),
                ("message", models.CharField(max_length=1000)),
                ("body", models.BinaryField(help_text="Its first 16 KiB.")),
            ],
            options={
                "db_table": "refused_packets",
            },
        ),
    ]
