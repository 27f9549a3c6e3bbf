from celery import shared_task
from django.utils import timezone

from apps.fota import rollouts


@shared_task(queue="qapu.automation")
def advance() -> None:
    rollouts.advance_all(timezone.now())
