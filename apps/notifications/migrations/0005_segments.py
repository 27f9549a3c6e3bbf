from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("notifications", "0004_password_reset_job")]

    operations = [
        migrations.AddField(
            model_name="message",
            name="segments",
            field=models.PositiveSmallIntegerField(
                help_text="What an SMS is charged by.", null=True, verbose_name="segments"
            ),
        ),
    ]
