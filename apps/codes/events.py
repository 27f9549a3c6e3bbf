from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class SmsLimitReached(Event, name="account.sms_limit.reached.v1", service="accounts", topic=Topic.ALERTS):
    meaning = gettext_noop("The day's SMS for codes or for invitations are used up. See QAPU_ACCOUNT_SMS_A_DAY.")
    kind: str
    limit: int


class ResetImpossible(Event, name="account.reset.impossible.v1", service="accounts", topic=Topic.ALERTS):
    meaning = gettext_noop("A password reset was asked for a user who has no e-mail address and no verified number.")
    user: int


class NumberTaken(Event, name="account.number.taken.v1", service="accounts", topic=Topic.ALERTS):
    meaning = gettext_noop("A user's phone number has a new holder. They get no SMS, and may need help to log in.")
    user: int
