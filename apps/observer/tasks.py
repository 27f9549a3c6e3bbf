from celery import shared_task
from django.utils import timezone

from apps.observer import sweep as sweeping


@shared_task(queue="qapu.observer")
def sweep() -> None:
    sweeping.sweep(timezone.now())
