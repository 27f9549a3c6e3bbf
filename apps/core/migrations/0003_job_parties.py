"""Jobs name their parties in a column, and the handlers of alarms and notices have moved."""

from django.db import migrations, models

MOVE = r"""
    UPDATE {table} SET handler = replace(handler, '.handlers.', '.triggers.')
    WHERE handler IN ('apps.actions.handlers.on_trigger', 'apps.actions.handlers.on_reset');

    UPDATE {table} SET handler = replace(handler, '.notices.', '.handlers.') WHERE handler ~ '^apps.actions.notices.';

    UPDATE {table} SET parties = jsonb_build_object('server', key) WHERE handler = 'apps.actions.webhooks.call';

    UPDATE {table} SET parties = jsonb_build_object('partner', split_part(key, ' ', 1)),
        key = regexp_replace(key, '.* (\d+)#(\d+)$', 'policy \2 part \1')
    WHERE handler = 'apps.egress.sending.send'
"""
MOVED_TICK = "DELETE FROM django_celery_beat_periodictask WHERE task = 'apps.commands.tasks.check_silence'"


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_labels"),
        ("django_celery_beat", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="deadletter",
            name="parties",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="outboxmessage",
            name="parties",
            field=models.JSONField(default=dict, help_text="Whose shares of the service's threads it counts against."),
        ),
        migrations.RunSQL([MOVE.format(table="outbox"), MOVE.format(table="dead_letters"), MOVED_TICK]),
    ]
