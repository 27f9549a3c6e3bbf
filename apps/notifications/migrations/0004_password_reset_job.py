"""The job that sends a password reset code has moved."""

from django.db import migrations

MOVE = """
    UPDATE {table} SET handler = 'apps.notifications.sending.send_password_reset'
    WHERE handler = 'apps.notifications.letters.send_reset'
"""


class Migration(migrations.Migration):
    dependencies = [("notifications", "0003_labels"), ("core", "0001_initial")]

    operations = [migrations.RunSQL([MOVE.format(table="outbox"), MOVE.format(table="dead_letters")])]
