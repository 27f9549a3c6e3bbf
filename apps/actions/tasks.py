from celery import shared_task
from django.utils import timezone

from apps.actions import declines


@shared_task(queue="qapu.report")
def check_declines() -> None:
    declines.check(timezone.now())
