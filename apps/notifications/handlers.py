from apps.accounts.events import SessionsEnded
from apps.core.envelope import printable
from apps.core.publishing import subscribe, subscribe_in_transaction
from apps.devices import invitations
from apps.devices.events import Invited
from apps.notifications.channels import CARRIERS, email
from apps.notifications.letters import INVITATION
from apps.notifications.models import Channel, PushToken


@subscribe(Invited, queue="email")
def on_invited(event: Invited) -> None:
    """Without a mail server the inviter, who is shown the code too, passes it on."""
    invitation = invitations.still_open().filter(pk=event.invitation_id).first()
    if invitation and CARRIERS[Channel.EMAIL].is_configured:
        host = invitation.invited_by
        title, body = INVITATION[host.language]
        name, device = printable(host.get_full_name() or host.username, 100), printable(str(invitation.device), 130)
        email.send(invitation.email, title, body.format(name=name, device=device, code=invitations.code_of(invitation)))


@subscribe_in_transaction(SessionsEnded)
def on_sessions_ended(events: list[SessionsEnded]) -> None:
    for event in events:
        PushToken.objects.filter(user=event.user, session=event.session).delete()
