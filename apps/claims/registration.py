"""Who may make an account, and what a new account gets."""

from django.conf import settings
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.claims import labels
from apps.claims.models import Label
from apps.codes import guesses
from apps.codes.limits import DAY, Limit
from apps.devices import invitations, ownership
from apps.devices.models import Authority, Device, Invitation
from apps.handovers import devices as handovers

# Without this, one label would be enough to use up the whole day's SMS.
CODES_BY_OFFER = Limit("codes by label or invitation", 20, DAY)


def find_offer(code: str, address: str) -> Invitation | Label:
    """Return the invitation or label that has this code, or count a wrong guess and raise."""
    guesses.BY_ADDRESS.check(address)
    if offer := invitations.with_code(code) or labels.with_code(code):
        return offer
    raise guesses.wrong(address, "code", _("This code is wrong, has expired or has been used."), "does_not_exist")


def is_welcome(phone: str) -> bool:
    """Whether the holder of this number may register without the code of an invitation or a label."""
    return settings.QAPU_OPEN_REGISTRATION or any(map(invitations.is_valid, invitations.to_number(phone)))


def accept_offers(user: User, offer: Invitation | Label | None) -> None:
    """Give a new user what their code offers, or else what their number was invited to, and their installed devices.

    A sale needs its own consent. So does an invitation that they did not come for, as its sender learns their name.
    """
    ownership.lock_new_owner(user)
    received = invitations.received_by(user)
    device_ids = [*received.values_list("device", flat=True), offer.device_id if offer else None]
    ownership.lock_all(Device.objects.filter(pk__in=device_ids))
    if offer:
        received = received.exclude(installed_since=None).exclude(device=offer.device)
    for invitation in received.exclude(role=Authority.Role.OWNER, installed_since=None).order_by("pk"):
        if invitations.with_code(code := invitations.code_of(invitation)):
            handovers.accept_invitation(code, user)
    if isinstance(offer, Label):
        labels.claim(offer, user)
    elif offer:
        handovers.accept_invitation(invitations.code_of(offer), user)
