from django.utils import translation
from django.utils.translation import gettext as _

from apps.accounts import app_links
from apps.accounts.events import SessionsEnded
from apps.core.envelope import printable
from apps.core.publishing import subscribe, subscribe_in_transaction
from apps.devices import invitations
from apps.devices.events import Invited
from apps.notifications.channels import BACKENDS, email
from apps.notifications.models import Channel, PushToken


@subscribe(Invited, queue="email")
def on_invited(event: Invited) -> None:
    """Without a mail server the inviter, who is shown the code too, passes it on."""
    invitation = invitations.still_open().filter(pk=event.invitation_id).first()
    if invitation and invitation.email and BACKENDS[Channel.EMAIL].is_configured:
        inviter = invitation.invited_by
        name = printable(inviter.get_full_name() or inviter.username, 100)
        device = printable(invitation.subject, 130)
        with translation.override(inviter.language):
            text = _("{name} invites you to {device}. Enter this code in the app within 14 days:\n\n{code}")
            code = invitations.mailed_code_of(invitation)
            body = app_links.add_to_mail(text.format(name=name, device=device, code=code), "invitations", code)
            email.send(invitation.email, _("An invitation to Qapu"), body)


@subscribe_in_transaction(SessionsEnded)
def on_sessions_ended(events: list[SessionsEnded]) -> None:
    for event in events:
        PushToken.objects.filter(user=event.user, session=event.session).delete()
