"""Requests the mail with a password reset code, and checks such a code."""

from django.contrib.auth.tokens import default_token_generator

from apps.accounts.models import User
from apps.core import outbox
from apps.core.envelope import Cause
from apps.notifications.sending import ResetMail, send_password_reset


def request_reset(user: User) -> None:
    outbox.add(outbox.Job("email", send_password_reset, ResetMail(Cause(), user=user.pk), key=f"user {user.pk}"))


def user_of_code(code: str) -> User | None:
    number, _, token = code.strip().partition("-")
    user = User.objects.filter(pk=number, is_active=True).first() if number.isascii() and number.isdigit() else None
    return user if user and default_token_generator.check_token(user, token) else None
