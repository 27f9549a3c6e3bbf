from celery import shared_task
from django.utils import timezone

from apps.ingest import storage
from apps.ingest.models import PacketKey


@shared_task
def expire_keys() -> None:
    """Keys with a usable time stay, since a resend may come however much later."""
    forgotten = timezone.now() - storage.FLAGGED_MEMORY
    PacketKey.objects.filter(claimed_time=storage.NO_TIME, create_time__lt=forgotten).delete()
