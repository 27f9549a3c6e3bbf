from celery import shared_task
from django.db import transaction
from django.utils import timezone

from apps.core import ticks
from apps.core.envelope import Cause
from apps.notes.models import Note, notes_of
from apps.notifications import composing
from apps.notifications.models import Channel, Kind


@shared_task
@ticks.tick
def remind() -> None:
    due = Note.objects.filter(remind_time__lte=timezone.now()).order_by("remind_time")
    ticks.process_due("reminders", due.values_list("pk", flat=True)[:1000], _send_reminder)


@transaction.atomic
def _send_reminder(note_id: int) -> None:
    note = Note.objects.select_for_update().filter(pk=note_id, remind_time__lte=timezone.now()).first()
    if not note:
        return
    if notes_of(note.author).filter(pk=note_id).exists():
        fields = {"subject": str(note.device or note.site), "note": note.text}
        key = f"note:{note_id}:{note.remind_time}"
        for channel in (Channel.INBOX, Channel.PUSH):
            composing.notify(
                note.author, channel, Kind.REMINDER, fields, key=key, cause=Cause.of_device(note.device_id)
            )
    note.remind_time = None
    note.save()
