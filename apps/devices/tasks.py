from celery import shared_task
from django.utils import timezone

from apps.devices import addresses
from apps.devices.models import AddressUse


@shared_task
def expire_addresses() -> None:
    AddressUse.objects.filter(last_seen__lt=timezone.now() - addresses.REMEMBERED).delete()
