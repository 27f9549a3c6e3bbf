"""Puts deliveries in the outbox: new ones, tests and replays."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.core import ids, locks, outbox
from apps.core.envelope import Cause
from apps.core.models import DeadLetter, OutboxMessage
from apps.egress import events, samples
from apps.egress.models import Delivery, Policy

LINES = 4  # so many calls at once to one partner; a device keeps to one line


def _line(delivery: Delivery) -> str:
    """A partner's policies share its lines, so that one that is slow leaves threads for the others."""
    server = urlsplit(delivery.policy.target_url).netloc[:260]
    return f"{server} {locks.slot_of(delivery.device_id or '') % LINES}#{delivery.policy.pk}"


def hurry(policy: Policy) -> None:
    OutboxMessage.objects.filter(service="egress", key__endswith=f"#{policy.pk}").update(due_time=timezone.now())


def queue(pairs: Sequence[tuple[Delivery, Any]]) -> None:
    jobs = []
    for delivery, event in pairs:
        delivery.message_id = ids.new_trace_id()
        cause = Cause.of_device(delivery.device_id)
        cause.trace_id = str(delivery.message_id)  # by which its dead letter is found
        request = events.Requested(cause, event=msgspec.to_builtins(event))
        jobs.append(outbox.Job("egress", "apps.egress.sending.send", request, key=_line(delivery)))
    Delivery.objects.bulk_create(delivery for delivery, _ in pairs)
    outbox.add(*jobs)


@transaction.atomic
def send_test(policy: Policy) -> Delivery:
    """Its values are made up, so that a partner who overlooks `data.test` bills nobody for them."""
    delivery = Delivery(policy=policy, is_test=True)
    queue([(delivery, samples.made_up(policy))])
    return delivery


def replay(deliveries: QuerySet[Delivery]) -> int:
    failed = deliveries.filter(status=Delivery.Status.FAILED)
    letters = DeadLetter.objects.filter(queue="qapu.dlq.egress", trace_id__in=failed.values("message_id"))
    return outbox.replay(letters)
