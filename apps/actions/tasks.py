from celery import shared_task
from django.utils import timezone

from apps.actions import declines
from apps.core import ticks


@shared_task(queue="qapu.report")
@ticks.tick
def check_declines() -> None:
    declines.check(timezone.now())
