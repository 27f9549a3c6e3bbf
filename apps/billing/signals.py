"""Follows sites and memberships, which the API, the admin and imports all save through their models."""

from django.db.models.signals import post_save, pre_delete, pre_save
from django.dispatch import receiver
from django.utils import timezone

from apps.accounts.models import Membership
from apps.billing.models import Account, SiteMove, Statement
from apps.devices.models import Site
from apps.irrigation import backlog


@receiver(pre_save, sender=Site)
def note_move(instance: Site, **kwargs: object) -> None:
    stored = Site.objects.filter(pk=instance.pk).first() if instance.pk else None
    if not stored or stored.project_id == instance.project_id:
        return
    device_ids = stored.placements.values_list("device", flat=True)
    if stored.project_id or stored.moves.exists():
        SiteMove.objects.create(site=stored, old_project_id=stored.project_id, create_time=timezone.now())
        backlog.add_history(device_ids, timezone.now())
    else:
        backlog.add_history(device_ids)


@receiver(pre_delete, sender=Site)
def delete_energy_statements(instance: Site, **kwargs: object) -> None:
    """They are its owner's alone. A project's statements of the site stay, so that its numbers have no gap."""
    Statement.objects.filter(site=instance, project=None).delete()


@receiver(post_save, sender=Membership)
def open_account(instance: Membership, **kwargs: object) -> None:
    if instance.role == Membership.Role.MEMBER:
        Account.objects.get_or_create(project_id=instance.project_id, user_id=instance.user_id)
