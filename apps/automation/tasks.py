from celery import shared_task
from django.utils import timezone

from apps.automation import running
from apps.core import redis_link


@shared_task(queue="qapu.automation")
def run_due() -> None:
    if running.run_due(timezone.now()):
        redis_link.enqueue(run_due.s())
