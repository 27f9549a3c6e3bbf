from celery import shared_task
from django.utils import timezone

from apps.core import redis_link, ticks
from apps.wells import efficiency, quotas


@shared_task(queue="qapu.report")
@ticks.tick
def check_permits() -> None:
    if quotas.check_due(timezone.now()):
        redis_link.enqueue(check_permits.s())


@shared_task(queue="qapu.report")
@ticks.tick
def judge_efficiency() -> None:
    efficiency.judge_due(timezone.now())
