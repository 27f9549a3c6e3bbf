from celery import shared_task
from django.db import transaction
from django.utils import timezone

from apps.core.envelope import Cause
from apps.notes.models import Note, notes_of
from apps.notifications import composing
from apps.notifications.models import Channel, Kind

REMINDERS_A_TICK = 500


@shared_task
def remind() -> None:
    for _ in range(REMINDERS_A_TICK):
        if not _remind_next():
            return


@transaction.atomic
def _remind_next() -> bool:
    due = Note.objects.filter(remind_time__lte=timezone.now()).order_by("remind_time")
    if not (note := due.select_for_update(skip_locked=True).first()):
        return False
    if notes_of(note.author).filter(pk=note.pk).exists():
        fields, key = (
            {"subject": str(note.device or note.site), "note": note.text},
            f"note:{note.pk}:{note.remind_time}",
        )
        for channel in (Channel.INBOX, Channel.PUSH):
            composing.tell(note.author, channel, Kind.REMINDER, fields, key=key, cause=Cause.of_device(note.device_id))
    note.remind_time = None
    note.save()
    return True
