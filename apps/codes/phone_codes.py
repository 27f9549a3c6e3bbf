"""A six-digit SMS code proves that the caller holds a phone number.

A request for a code runs the same statements, uses up the same limits and queues the same job whether or not an SMS
will go out. So neither its reply nor its duration shows who has an account.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.codes import guesses, sms_budget
from apps.codes.limits import DAY, HOUR, Limit
from apps.codes.models import PhoneCode
from apps.core import outbox
from apps.core.envelope import Cause, Conflict
from apps.core.payloads import Payload
from apps.core.search import fold
from apps.notifications.channels import sms

LIFETIME = timedelta(minutes=10)
MAX_GUESSES = 5
BY_ADDRESS = Limit("codes by address", 30, HOUR)
BY_PERSON = Limit("codes by person", 10, DAY)
BY_NUMBER = (Limit("codes by number and hour", 5, HOUR), Limit("codes by number and day", 10, DAY))


class CodeToSend(Payload, name="account.code.requested.v1", service="accounts"):
    code_id: int


def account_of(phone: str) -> User | None:
    """Return the user whom a code lets in. Staff are left out, as a stolen SIM must not open the whole fleet."""
    return User.objects.with_phone(phone).filter(is_active=True, is_staff=False).first()


@transaction.atomic
def issue(phone: str, language: str, *, is_sent: bool) -> None:
    """Replace the number's code. The caller has counted the request against whoever made it."""
    for limit in BY_NUMBER:
        limit.spend(phone)
    sms_budget.spend("codes", int(is_sent))
    PhoneCode.objects.filter(phone=phone).delete()
    end = timezone.now() + LIFETIME
    code = PhoneCode.objects.create(phone=phone, language=language, is_sent=is_sent, expire_time=end)
    outbox.add(outbox.Job("sms", send, CodeToSend(Cause(), code_id=code.pk)))


def send(job: CodeToSend) -> None:
    """A retry sends the same digits, so it does not matter which copy arrives."""
    if code := _usable().filter(pk=job.code_id, is_sent=True).first():
        with translation.override(code.language):
            text = _("Your Qapu code is {}. Tell it to nobody.").format(_digits(code))
        sms.send(code.phone, text)


def use(phone: str, typed: str, address: str, field: str = "sms_code") -> None:
    """Use the number's code up, or count a wrong guess and raise. If the request then fails, the code works again."""
    guesses.BY_ADDRESS.check(address)
    if code := _usable().select_for_update().filter(phone=phone).first():
        if constant_time_compare(_digits(code), "".join(typed.split())) and code.is_sent:
            code.delete()
            return
        code.wrong_guesses += 1
        code.save()
    raise guesses.wrong(address, field, _("This code is wrong, has expired or has been used."), "wrong_code")


def open_account(phone: str, typed_name: str, address: str) -> User:
    """Return the account of a number that `use` has just proved. A wrong name leaves the code used up."""
    if not (user := account_of(phone)):
        raise Conflict("NO_ACCOUNT", _("This number has no account that a code can open."))
    if user.has_outdated_proof:
        if not (user.first_name and user.last_name):
            message = _("This number may have changed hands. Log in with your password, or ask the operator for help.")
            raise Conflict("NUMBER_OUTDATED", message)
        if not typed_name:
            raise Conflict("NAME_NEEDED", _("This number may have changed hands. Give your first and last name too."))
        if _letters(typed_name) != _letters(user.get_full_name()):
            raise guesses.wrong(
                address, "full_name", _("This is not the account's name. Ask for a new code."), "wrong_name"
            )
    User.objects.filter(pk=user.pk).update(phone_proof_time=timezone.now())
    return user


def _letters(name: str) -> str:
    return "".join(fold(name).casefold().split())


def forget(phone: str) -> None:
    """A locked code is being used by a request that may wait for the caller's locks. It expires by itself."""
    PhoneCode.objects.filter(pk__in=PhoneCode.objects.filter(phone=phone).select_for_update(skip_locked=True)).delete()


def _usable() -> QuerySet[PhoneCode]:
    return PhoneCode.objects.filter(expire_time__gt=timezone.now(), wrong_guesses__lt=MAX_GUESSES)


def _digits(code: PhoneCode) -> str:
    digest = salted_hmac("phone code", f"{code.phone} {code.seed}", algorithm="sha256").digest()
    return f"{int.from_bytes(digest) % 1_000_000:06}"
