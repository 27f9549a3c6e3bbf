"""A technician installs a device for a farmer, and knows only the farmer's phone number."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.models import User
from apps.claims import labels
from apps.codes import inviting, sms_budget
from apps.devices import installation_dates, ownership
from apps.devices.field_errors import field_error
from apps.devices.models import Authority, Device, Invitation, Site


@transaction.atomic
def install(device: Device, phone: str, by: User, site: Site | None = None, since: datetime | None = None) -> bool:
    """Return True if the number's account now owns the device, and False if the device waits for that account."""
    owner = User.objects.with_phone(phone).first()
    if owner and (site or not owner.may_have_left_number):  # Only that account's own site is accepted.
        if not staff.may_give_role(by, owner):
            raise field_error("phone", staff.GRANT_TO_SELF, code="grant_to_self")
        installation_dates.install_since(device, owner, site, since)
        return True

    sms_budget.require_provider()
    if site:
        raise field_error("site", _("This number has no account yet, and so no site."), code="other_owner")
    ownership.lock(device)
    labels.require_unowned(device)
    since = since or timezone.now()
    installation_dates.check_new_ownership(device, since)
    device.invitations.filter(installed_since__isnull=False).delete()  # its number may have been mistyped
    role = Authority.Role.OWNER
    inviting.invite(Invitation(device=device, phone=phone, role=role, invited_by=by, installed_since=since))
    return False
