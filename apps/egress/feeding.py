"""Puts deliveries in the outbox: new ones, tests and replays."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext_noop

from apps.core import ids, locks, outbox
from apps.core.envelope import Cause, Context
from apps.core.models import DeadLetter, OutboxMessage
from apps.egress import samples, sending
from apps.egress.models import Delivery, Policy

KEYS_PER_POLICY = 4  # This many of a policy's deliveries run at once. One device's share a key, so they stay in order.


def _key(policy: Policy, number: int) -> str:
    return f"policy {policy.pk} part {number}"


def retry_waiting_now(policy: Policy) -> None:
    keys = [_key(policy, number) for number in range(KEYS_PER_POLICY)]
    OutboxMessage.objects.filter(service="egress", key__in=keys).update(due_time=timezone.now())


def queue(deliveries: Sequence[tuple[Delivery, dict[str, object]]]) -> None:
    """Each delivery comes with its event, as JSON."""
    jobs = []
    for delivery, event in deliveries:
        delivery.message_id = ids.new_trace_id()
        cause = Cause(Context(delivery.device_id), str(delivery.message_id))  # its dead letter is found by this id
        key = _key(delivery.policy, locks.slot_of(delivery.device_id or "") % KEYS_PER_POLICY)
        # All policies with one server share its threads, so that a slow partner leaves some for the others.
        parties = {"partner": urlsplit(delivery.policy.target_url).netloc}
        jobs.append(outbox.Job("egress", sending.send, sending.EventToSend(cause, event=event), key, parties=parties))
    Delivery.objects.bulk_create(delivery for delivery, _ in deliveries)
    outbox.add(*jobs)


@transaction.atomic
def send_test(policy: Policy) -> Delivery:
    """It has sample values, so that a partner who overlooks `data.test` bills nobody for them."""
    delivery = Delivery(policy=policy, is_test=True)
    queue([(delivery, samples.sample_event(policy))])
    return delivery


def replay(deliveries: QuerySet[Delivery]) -> int:
    return outbox.replay(_dead_letters(deliveries.filter(status=Delivery.Status.FAILED)))


@transaction.atomic
def dismiss(deliveries: QuerySet[Delivery]) -> int:
    """Give up on those that have failed. They stay as a record, but can no longer be replayed."""
    failed = Delivery.objects.filter(pk__in=deliveries.values("pk"), status=Delivery.Status.FAILED)
    _dead_letters(failed).delete()
    dismissed = list(failed.select_for_update().order_by("id"))
    for delivery in dismissed:
        sending.record_attempt(delivery, Delivery.Status.SKIPPED, gettext_noop("Staff have dismissed it."))
    return len(dismissed)


def _dead_letters(deliveries: QuerySet[Delivery]) -> QuerySet[DeadLetter]:
    return DeadLetter.objects.filter(queue="qapu.dlq.egress", trace_id__in=deliveries.values("message_id"))
