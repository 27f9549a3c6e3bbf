from celery import shared_task
from django.utils import timezone

from apps.automation import running
from apps.core import redis_link, ticks


@shared_task(queue="qapu.automation")
@ticks.tick
def run_due() -> bool:
    has_more = running.run_due(timezone.now())
    if running.waiting_for_weather(timezone.now()).exists():
        redis_link.enqueue(run_by_weather.s())
    return has_more


@shared_task(queue="qapu.report")
@ticks.tick
def run_by_weather() -> bool:
    """It has another queue than `run_due`, whose one thread must stay free for stops."""
    return running.run_by_weather(timezone.now())
