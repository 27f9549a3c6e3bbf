"""Enters and reverses payments, opening balances and adjustments."""

from datetime import date
from decimal import Decimal

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import Project, User
from apps.billing import accounts, models, prepaid
from apps.billing.models import BillingSettings, Payment
from apps.core.envelope import Conflict
from apps.devices.field_errors import field_error

ENTERED_KINDS = [choice for choice in Payment.Kind.choices if choice[0] != Payment.Kind.REVERSAL]


@transaction.atomic
def enter(
    project: Project,
    user: User,
    *,
    by: User,
    amount: Decimal,
    currency: str,
    date: date | None = None,
    kind: str = Payment.Kind.PAYMENT,
    note: str = "",
) -> Payment:
    account = accounts.find(project, user)  # The irrigations' tick may be opening it, so this comes before the lock.
    models.lock(project.pk)
    own_currency = BillingSettings.of(project).currency
    if currency != own_currency:
        message = _("The project keeps its accounts in {}, and converts nothing.").format(own_currency)
        raise field_error("currency", message, code="wrong_currency")
    if kind == Payment.Kind.PAYMENT and amount <= 0:
        message = _("A payment is above zero. Reverse a wrong one, and enter a refund as an adjustment.")
        raise field_error("amount", message, code="min_value")
    if not amount:
        raise field_error("amount", _("It cannot be zero."), code="zero")
    if kind == Payment.Kind.ADJUSTMENT and not note:
        raise field_error("note", _("Say what the adjustment is for."), code="required")
    if date and date > timezone.localdate():
        raise field_error("date", _("It is in the future."), code="in_future")
    return _save(Payment(account=account, kind=kind, amount=amount, currency=currency, note=note), date, by)


@transaction.atomic
def reverse(payment: Payment, *, by: User, note: str = "") -> Payment:
    """The reversal has the payment's date, so that no statement which is still to be issued shows only one of them."""
    models.lock(payment.account.project_id)
    if payment.reverses_id:
        raise Conflict("IS_REVERSAL", _("A reversal cannot be reversed. Enter the payment again."))
    if Payment.objects.filter(reverses=payment).exists():
        raise Conflict("ALREADY_REVERSED", _("This payment has been reversed already."))
    reversal = Payment(
        account=payment.account,
        kind=Payment.Kind.REVERSAL,
        amount=-payment.amount,
        currency=payment.currency,
        note=note,
        reverses=payment,
    )
    return _save(reversal, payment.date, by)


def _save(payment: Payment, day: date | None, by: User) -> Payment:
    payment.date, payment.entered_by, payment.create_time = day or timezone.localdate(), by, timezone.now()
    payment.save()
    prepaid.review_changed([payment.account_id])
    return payment
