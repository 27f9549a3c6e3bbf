from celery import shared_task
from django.utils import timezone

from apps.core import ticks
from apps.wells import efficiency, quotas


@shared_task(queue="qapu.report")
@ticks.tick
def check_permits() -> bool:
    return quotas.check_due(timezone.now())


@shared_task(queue="qapu.report")
@ticks.tick
def judge_efficiency() -> None:
    efficiency.judge_due(timezone.now())
