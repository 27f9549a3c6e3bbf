import django.contrib.postgres.fields
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "create_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="create time"
                    ),
                ),
                ("transaction_id", models.BigIntegerField(db_index=True)),
                ("subject", models.TextField()),
                ("keys", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
            ],
            options={"db_table": "live_changes", "default_permissions": ()},
        ),
        migrations.CreateModel(
            name="SpentTicket",
            fields=[
                (
                    "create_time",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), editable=False, verbose_name="create time"
                    ),
                ),
                ("nonce", models.UUIDField(primary_key=True, serialize=False)),
            ],
            options={"db_table": "live_spent_tickets", "default_permissions": ()},
        ),
    ]
