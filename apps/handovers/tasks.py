import math

from celery import shared_task

from apps.core import ticks
from apps.handovers import rights


@shared_task(queue="qapu.retention")
@ticks.tick
def review_rights() -> None:
    """Rights can also end outside a handover, as when they are changed in the database."""
    ticks.process_due("rights", rights.authors_to_review(), rights.review, math.inf)
