"""Mail that carries a secret code. The code is made as the mail is sent, so it is stored nowhere."""

from django.contrib.auth.tokens import default_token_generator

from apps.accounts.models import User
from apps.core import outbox
from apps.core.envelope import Cause, Envelope
from apps.notifications import events
from apps.notifications.channels import email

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
    envelope = events.ResetRequested(Cause(), user=user.pk)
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
