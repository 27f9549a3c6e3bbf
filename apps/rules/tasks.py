from celery import shared_task
from django.utils import timezone

from apps.rules import silence


@shared_task
def check_silence() -> None:
    silence.check(timezone.now())
