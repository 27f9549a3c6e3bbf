"""Deleting one's account. Commands and the audit trail refer to the row, so it stays, without any personal data."""

from django.db import transaction
from knox.models import AuthToken

from apps.accounts import events
from apps.accounts.models import User
from apps.core.envelope import Cause
from apps.core.publishing import publish


@transaction.atomic
def close_account(user: User) -> None:
    AuthToken.objects.filter(user=user).delete()
    user.memberships.all().delete()
    user.username = f"(deleted {user.pk})"
    user.is_active = user.is_staff = user.is_superuser = False
    user.first_name = user.last_name = user.email = user.phone = user.chat_id = ""
    user.set_unusable_password()
    user.save()
    publish(events.AccountDeleted(Cause(), user=user.pk))
