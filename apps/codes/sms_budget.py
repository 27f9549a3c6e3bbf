"""Where, and how many, SMS may go to numbers that a caller names. The operator pays for each."""

from django.conf import settings
from django.utils.translation import gettext as _

from apps.accounts import phones
from apps.codes import events
from apps.codes.limits import DAY, Limit
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices.field_errors import field_error
from apps.notifications.channels import BACKENDS
from apps.notifications.models import Channel


def has_provider() -> bool:
    return BACKENDS[Channel.SMS].is_configured


def require_provider() -> None:
    if not has_provider():
        raise Conflict("NOT_CONFIGURED", _("This Qapu sends no SMS, so it cannot verify a phone number."))


def require_served(phone: str, field: str = "phone") -> None:
    if not phones.is_served(phone):
        message = _("Qapu sends codes and invitations only to mobile numbers in: {}.")
        raise field_error(field, message.format(", ".join(settings.QAPU_PHONE_COUNTRIES)), code="not_served")


def spend(kind: str, amount: int = 1) -> None:
    """Each kind has a total of its own, so that a flood of invitations keeps nobody from logging in."""
    total = Limit("SMS in total", settings.QAPU_ACCOUNT_SMS_A_DAY, DAY)
    left = total.check(kind)
    total.add(kind, amount)
    if left == amount:
        publish(events.SmsLimitReached(Cause(), kind=kind, limit=total.most))
