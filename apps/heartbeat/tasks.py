from celery import shared_task
from django.utils import timezone

from apps.heartbeat import rounds


@shared_task(queue="qapu.heartbeat")
def ping() -> None:
    rounds.run(timezone.now())
