"""Follows new memberships and deleted sites, whether the API, the admin, an import or a handover is the cause."""

from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver

from apps.accounts.models import Membership
from apps.billing.models import Account, Statement
from apps.devices.models import Site


@receiver(pre_delete, sender=Site)
def delete_energy_statements(instance: Site, **kwargs: object) -> None:
    """They are its owner's alone. A project's statements of the site stay, so that its numbers have no gap."""
    Statement.objects.filter(site=instance, project=None).delete()


@receiver(post_save, sender=Membership)
def open_account(instance: Membership, **kwargs: object) -> None:
    if instance.role == Membership.Role.MEMBER:
        Account.objects.get_or_create(project_id=instance.project_id, user_id=instance.user_id)
