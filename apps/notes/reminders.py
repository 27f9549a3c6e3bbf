from datetime import datetime

from django.db import transaction

from apps.core import ticks
from apps.core.envelope import Cause
from apps.notes.models import Note, notes_of
from apps.notifications import composing
from apps.notifications.models import Channel, Kind


def send_due(now: datetime) -> None:
    due = Note.objects.filter(remind_time__lte=now).order_by("remind_time")

    @transaction.atomic
    def send(pk: int) -> None:
        if note := due.select_for_update().filter(pk=pk).first():
            if notes_of(note.author).filter(pk=pk).exists():
                _tell_author(note)
            note.remind_time = None
            note.save()

    ticks.process_due("reminders", due.values_list("pk", flat=True)[:1000], send)


def _tell_author(note: Note) -> None:
    fields, key = {"subject": str(note.device or note.site), "note": note.text}, f"note:{note.pk}:{note.remind_time}"
    for channel in (Channel.INBOX, Channel.PUSH):
        composing.notify(note.author, channel, Kind.REMINDER, fields, key=key, cause=Cause.of_device(note.device_id))
