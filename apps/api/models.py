from datetime import timedelta

from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver

from apps.accounts.models import User
from apps.core.models import Created


class IdempotencyKey(Created):
    """A POST that came with an `Idempotency-Key`, and its encrypted reply."""

    KEPT = timedelta(hours=24)

    key_digest = models.CharField(primary_key=True, max_length=64)
    request_digest = models.CharField(max_length=64)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    encrypted_reply = models.BinaryField(default=b"")

    class Meta:
        db_table = "idempotency_keys"
        default_permissions = ()
        indexes = [models.Index(fields=["create_time"])]


@receiver(post_save, sender=User)
def delete_keys_of_closed_account(instance: User, created: bool, **kwargs: object) -> None:
    """A deleted account keeps its row, deactivated, so the foreign key would not remove its keys."""
    if not created and not instance.is_active:
        IdempotencyKey.objects.filter(user=instance).delete()
