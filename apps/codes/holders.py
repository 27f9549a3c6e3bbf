"""Gives a phone number to whoever has just proved it with `phone_codes.use`, and takes it from former holders."""

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.codes.events import NumberTaken
from apps.core import locks
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish_all
from apps.devices import ownership


def require_free(phone: str, user: User | None = None, *, is_new_holder: bool) -> None:
    """The error shows that the number has an account, so only someone who has proved the number may get it."""
    holder = User.objects.with_phone(phone).first()
    if holder and holder != user and not (is_new_holder and holder.has_outdated_proof):
        message = _("This number already has an account. Log in with it instead.")
        raise Conflict("PHONE_TAKEN", message, details={"may_be_taken_over": holder.has_outdated_proof})


def give_number(user: User, phone: str, *, is_new_holder: bool) -> None:
    """If two people race for a free number, the constraint refuses the second."""
    gets_its_sms = Q(phone=phone) & ~Q(phone_status=User.PhoneStatus.UNVERIFIED)
    people = locks.hold_rows(locks.Lock.USER, User.objects.filter(Q(pk=user.pk) | gets_its_sms))
    ownership.lock_new_owner(user)
    require_free(phone, user, is_new_holder=is_new_holder)
    now = timezone.now()
    if is_new_holder:
        former_ids = [person.pk for person in people if person != user]
        User.objects.filter(pk__in=former_ids).update(phone_status=User.PhoneStatus.UNVERIFIED, update_time=now)
        publish_all(NumberTaken(Cause(), user=user_id) for user_id in former_ids)
    User.objects.filter(pk=user.pk).update(
        phone=phone, phone_status=User.PhoneStatus.VERIFIED, phone_proof_time=now, update_time=now
    )
    user.refresh_from_db()
