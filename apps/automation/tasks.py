from celery import shared_task
from django.utils import timezone

from apps.automation import running
from apps.core import redis_link, ticks


@shared_task(queue="qapu.automation")
@ticks.tick
def run_due() -> None:
    if running.run_due(timezone.now()):
        redis_link.enqueue(run_due.s())
    if running.waiting_for_weather(timezone.now()).exists():
        redis_link.enqueue(run_by_weather.s())


@shared_task(queue="qapu.report")
@ticks.tick
def run_by_weather() -> None:
    """It has another queue than `run_due`, whose one thread must stay free for stops."""
    if running.run_by_weather(timezone.now()):
        redis_link.enqueue(run_by_weather.s())
