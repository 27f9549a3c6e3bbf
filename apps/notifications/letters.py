"""Mail that carries a secret code. The code is made as the mail is sent, so it is stored nowhere."""

from django.contrib.auth.tokens import default_token_generator

from apps.accounts.models import User
from apps.core import outbox
from apps.core.envelope import Cause, Envelope, printable
from apps.devices import invitations
from apps.notifications import events
from apps.notifications.channels import CARRIERS, email
from apps.notifications.models import Channel, Message, Mute, PushToken

RESET = {
    "en": (
        "Your Qapu password",
        "Enter this code in the app within an hour to set a new password for {name}:\n\n{code}",
    ),
    "tr": (
        "Qapu parolanız",
        "{name} için yeni parola belirlemek üzere bu kodu bir saat içinde uygulamaya girin:\n\n{code}",
    ),
}
INVITATION = {
    "en": (
        "An invitation to Qapu",
        "{name} invites you to {device}. Enter this code in the app within 14 days:\n\n{code}",
    ),
    "tr": (
        "Qapu daveti",
        "{name} sizi {device} cihazına davet ediyor. Bu kodu 14 gün içinde uygulamaya girin:\n\n{code}",
    ),
}


def ask_for_reset(user: User) -> None:
    envelope = events.RESET_REQUESTED(Cause(), user=user.pk)
    outbox.add(outbox.Job("email", f"{__name__}.send_reset", envelope, key=f"user {user.pk}"))


def send_reset(envelope: Envelope) -> None:
    if user := User.objects.filter(pk=envelope.data["user"], is_active=True).exclude(email="").first():
        title, body = RESET[user.language]
        code = f"{user.pk}-{default_token_generator.make_token(user)}"
        email.send(user.email, title, body.format(name=user.username, code=code))


def reset_user(code: str) -> User | None:
    number, _, token = code.strip().partition("-")
    user = User.objects.filter(pk=number, is_active=True).first() if number.isascii() and number.isdigit() else None
    return user if user and default_token_generator.check_token(user, token) else None


def on_invited(envelope: Envelope) -> None:
    """Without a mail server the inviter, who is shown the code too, passes it on."""
    invitation = invitations.still_open().filter(pk=envelope.data["invitation_id"]).first()
    if invitation and CARRIERS[Channel.EMAIL].is_configured:
        host = invitation.invited_by
        title, body = INVITATION[host.language]
        name, device = printable(host.get_full_name() or host.username, 100), printable(str(invitation.device), 130)
        email.send(invitation.email, title, body.format(name=name, device=device, code=invitations.code_of(invitation)))


def on_account_deleted(envelope: Envelope) -> None:
    for model in (Message, Mute, PushToken):
        model.objects.filter(user=envelope.data["user"]).delete()
