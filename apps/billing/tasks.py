from celery import shared_task
from django.utils import timezone

from apps.billing import meter_notices
from apps.core import ticks


@shared_task(queue="qapu.report")
@ticks.tick
def check_meters() -> None:
    meter_notices.report_stuck(timezone.now())
