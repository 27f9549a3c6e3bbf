from celery import shared_task
from django.utils import timezone

from apps.core import ticks
from apps.observer import health
from apps.observer import sweep as sweeping
from apps.observer import watch as watching


@shared_task(queue="qapu.observer")
@ticks.tick
def sweep() -> None:
    health.note_tick(timezone.now())
    sweeping.sweep(timezone.now())


@shared_task(queue="qapu.observer")
@ticks.tick
def watch() -> None:
    watching.watch(timezone.now())
