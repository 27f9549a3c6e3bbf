"""Finds the way by which a password reset can reach an account. A worker does it, so no reply shows the result."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Q

from apps.accounts import phones
from apps.accounts.models import User
from apps.codes import events, phone_codes, sms_budget
from apps.codes.limits import DAY, HOUR, Limit, LimitReached
from apps.core import outbox
from apps.core.envelope import Cause
from apps.core.payloads import Payload
from apps.core.publishing import publish_throttled
from apps.notifications import password_reset

BY_USER = Limit("resets by user", 3, HOUR)
MAX_ACCOUNTS = 5  # several may share an e-mail address


class ResetRequest(Payload, name="account.reset.asked.v1", service="accounts"):
    typed_name: str


def request(name: str) -> None:
    outbox.add(outbox.Job("action", route, ResetRequest(Cause(), typed_name=name)))


@transaction.atomic
def route(job: ResetRequest) -> None:
    matches = Q(pk__in=User.objects.spelled_like(job.typed_name)) | Q(email__iexact=job.typed_name)
    for user in User.objects.filter(matches, is_active=True, is_program=False).order_by("pk")[:MAX_ACCOUNTS]:
        if not BY_USER.try_to_spend(user.pk):
            continue
        if user.email:
            password_reset.request_reset(user)
        elif not _takes_sms_code(user):
            publish_throttled(events.ResetImpossible(Cause(), user=user.pk), DAY, user=user.pk)
        elif phones.parse(job.typed_name) != user.phone:  # otherwise the request itself has sent the code
            with suppress(LimitReached):
                phone_codes.issue(user.phone, user.language, is_sent=True)


def _takes_sms_code(user: User) -> bool:
    return sms_budget.has_provider() and phone_codes.account_of(user.phone) == user and phones.is_served(user.phone)
