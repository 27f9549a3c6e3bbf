from celery import shared_task
from django.utils import timezone

from apps.core import ticks
from apps.fota import rollouts


@shared_task(queue="qapu.automation")
@ticks.tick
def advance() -> None:
    rollouts.advance_all(timezone.now())
