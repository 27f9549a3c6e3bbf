from celery import shared_task
from django.utils import timezone

from apps.notes import reminders


@shared_task
def remind() -> None:
    reminders.send_due(timezone.now())
