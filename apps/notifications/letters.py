"""Mail that carries a secret code. The code is made as the mail is sent, so it is stored nowhere."""

from django.contrib.auth.tokens import default_token_generator

from apps.accounts.models import User
from apps.core import outbox
from apps.core.envelope import Cause
from apps.core.payloads import Payload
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


class ResetMail(Payload, name="account.reset.requested.v1", service="notification"):
    user: int


def ask_for_reset(user: User) -> None:
    outbox.add(outbox.Job("email", send_reset, ResetMail(Cause(), user=user.pk), key=f"user {user.pk}"))


def send_reset(mail: ResetMail) -> None:
    if user := User.objects.filter(pk=mail.user, is_active=True).exclude(email="").first():
        title, body = RESET[user.language]
        code = f"{user.pk}-{default_token_generator.make_token(user)}"
        email.send(user.email, title, body.format(name=user.username, code=code))


def reset_user(code: str) -> User | None:
    number, _, token = code.strip().partition("-")
    user = User.objects.filter(pk=number, is_active=True).first() if number.isascii() and number.isdigit() else None
    return user if user and default_token_generator.check_token(user, token) else None
