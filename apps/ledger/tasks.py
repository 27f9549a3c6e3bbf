from celery import shared_task

from apps.core import ticks
from apps.ledger import pending


@shared_task
@ticks.tick
def catch_up() -> None:
    pending.catch_up()
