"""Two fields have new names in Python. Their columns keep the old ones."""

from datetime import timedelta

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("rules", "0004_labels")]

    operations = [
        migrations.AlterField("silencewatch", "heard_time", models.DateTimeField(null=True, db_column="heard_time")),
        migrations.AlterField(
            "silencewatch", "usual_lull", models.DurationField(default=timedelta(minutes=16), db_column="usual_lull")
        ),
        migrations.RenameField("silencewatch", "heard_time", "last_packet_time"),
        migrations.RenameField("silencewatch", "usual_lull", "usual_gap"),
    ]
