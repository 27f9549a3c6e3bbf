"""The channels that leave Qapu. The operator chooses their servers, and a user supplies only an address."""

from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from apps.accounts.models import User
from apps.notifications.channels import apprise_urls, email, push, sms
from apps.notifications.models import Channel, Message


@dataclass(frozen=True)
class Backend:
    setting: str
    has_address: Callable[[User], object]
    deliver: Callable[[Message], Message.Status]
    check_setting: Callable[[str], object]  # raises a ValueError or an OSError that says what is wrong

    @property
    def is_configured(self) -> bool:
        return bool(getattr(settings, self.setting))

    def obstacle(self, user: User) -> Message.Status | None:
        """The status of a message that cannot be sent to this user, or None if it can."""
        if not self.is_configured:
            return Message.Status.NOT_CONFIGURED
        return None if self.has_address(user) else Message.Status.NO_ADDRESS


BACKENDS: dict[str, Backend] = {
    Channel.EMAIL: Backend("QAPU_SMTP_URL", lambda user: user.email, email.deliver, email.backend),
    Channel.PUSH: Backend(
        "QAPU_FCM_CREDENTIALS", lambda user: user.push_tokens.exists(), push.deliver, push.credentials
    ),
    Channel.SMS: Backend("QAPU_SMS_URL", lambda user: user.gets_sms, sms.deliver, sms.check),
    Channel.CHAT: Backend("QAPU_CHAT_URL", lambda user: user.chat_id, apprise_urls.deliver_chat, apprise_urls.check),
}


def check_settings() -> None:
    """A channel that is set up wrongly must show at the start, and not at the first alarm."""
    for backend in BACKENDS.values():
        try:
            if backend.is_configured:
                backend.check_setting(getattr(settings, backend.setting))
        except (ValueError, OSError) as error:  # the value is left out, as it may hold a password
            raise ImproperlyConfigured(f"{backend.setting} cannot be used: {error}") from None
