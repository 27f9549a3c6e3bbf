"""Writes a delivery for each policy that wants an event, in the transaction that raises the event."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from apps.core import ids, locks, outbox, sql
from apps.core.envelope import Cause, Envelope
from apps.core.models import DeadLetter
from apps.egress import events, samples
from apps.egress.models import Delivery, Policy

LINES = 4  # so many calls at once to one partner; a device keeps to one line
WATCHERS = """
    SELECT d.device_id, d.owned_since, p.id FROM egress_policies p JOIN devices d USING (project_id)
    WHERE p.is_active AND p.source_event = ANY(%s) AND d.device_id = ANY(%s)
"""


def lines_of(policy: Policy) -> list[str]:
    return [f"policy {policy.pk} line {line}" for line in range(LINES)]


def on_events(envelopes: list[Envelope]) -> None:
    names, device_ids = {each.event for each in envelopes}, {each.context.device_id for each in envelopes}
    if not (found := sql.fetch(WATCHERS, [list(names), list(device_ids)])):
        return
    policies = Policy.objects.in_bulk({row[2] for row in found})
    watchers: dict[str | None, list[tuple[Policy, datetime | None]]] = defaultdict(list)
    for device_id, owned_since, policy_id in found:
        watchers[device_id] += [(policies[policy_id], owned_since)] if policy_id in policies else []
    _queue(
        [
            (Delivery(policy=policy, device_id=envelope.context.device_id), envelope)
            for envelope in envelopes
            for policy, owned_since in watchers[envelope.context.device_id]
            if policy.wants(envelope.event, envelope.data) and _is_news(envelope, owned_since)
        ]
    )


def _is_news(envelope: Envelope, owned_since: datetime | None) -> bool:
    """What happened under a former owner is not the project's, and an imported past goes out only as periods."""
    time = envelope.data.get("end_time") or envelope.context.device_time or envelope.meta.produced_at
    return not envelope.data.get("imported") and (not owned_since or time >= owned_since)


def _queue(pairs: Sequence[tuple[Delivery, Any]]) -> None:
    jobs = []
    for delivery, event in pairs:
        delivery.message_id = ids.new_trace_id()
        cause = Cause.of_device(delivery.device_id)
        cause.trace_id = str(delivery.message_id)  # by which its dead letter is found
        request = events.REQUESTED(cause, event=msgspec.to_builtins(event))
        line = lines_of(delivery.policy)[locks.slot_of(delivery.device_id or "") % LINES]
        jobs.append(outbox.Job("egress", "apps.egress.sending.send", request, key=line))
    Delivery.objects.bulk_create(delivery for delivery, _ in pairs)
    outbox.add(*jobs)


@transaction.atomic
def send_test(policy: Policy) -> Delivery:
    """Its values are made up, so that a partner who overlooks `data.test` bills nobody for them."""
    delivery = Delivery(policy=policy, is_test=True)
    _queue([(delivery, samples.made_up(policy))])
    return delivery


def replay(deliveries: QuerySet[Delivery]) -> int:
    failed = deliveries.filter(status=Delivery.Status.FAILED)
    letters = DeadLetter.objects.filter(queue="qapu.dlq.egress", trace_id__in=failed.values("message_id"))
    return outbox.replay(letters)
