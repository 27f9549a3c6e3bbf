import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("commands", "0004_labels"),
        ("devices", "0009_swaps_and_project_sites"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="command",
            name="clock_lag_sec",
            field=models.IntegerField(
                db_default=0,
                default=0,
                editable=False,
                help_text="How far behind the device's clock was when it was sent.",
            ),
        ),
        migrations.AddField(
            model_name="command",
            name="field",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="For a start: which field it waters.",
                max_length=100,
                verbose_name="field",
            ),
        ),
        migrations.AddField(
            model_name="command",
            name="for_user",
            field=models.ForeignKey(
                blank=True,
                help_text="For a start: whose irrigation it is.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="for user",
            ),
        ),
        migrations.AddIndex(
            model_name="command",
            index=models.Index(
                condition=models.Q(("command__in", ["start", "stop"])),
                fields=["device", "sent_time"],
                name="commands_switching",
            ),
        ),
    ]
