"""A step run says in a column whether it is of a default step. Until now, only the end of its key showed that."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("actions", "0003_labels")]

    operations = [
        migrations.AddField(
            model_name="steprun",
            name="is_default",
            field=models.BooleanField(
                db_default=False, help_text="Qapu added this message; the group has no such step."
            ),
        ),
        migrations.RunSQL(
            "UPDATE action_runs SET is_default = true WHERE key LIKE '%:' || channel", migrations.RunSQL.noop
        ),
    ]
