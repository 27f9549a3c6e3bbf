"""Writes a delivery for each policy that wants an event, in the transaction that raises the event."""

from collections import defaultdict
from datetime import datetime

import msgspec
from django.db import transaction

from apps.automation import events as automation
from apps.core import outbox, sql
from apps.core.payloads import Payload
from apps.core.publishing import Event, subscribe_in_transaction
from apps.egress import feeding
from apps.egress.models import PACKET, WINDOW_READY, Delivery, Policy
from apps.heartbeat.events import ConnectivityChanged
from apps.rules.events import Reset, Triggered
from apps.telemetry.events import PacketCounted, PeriodFinalised, ValuesCorrected

POLICIES = """
    SELECT d.device_id, d.owned_since, p.id FROM egress_policies p JOIN devices d USING (project_id)
    WHERE p.is_active AND p.source_event = ANY(%s) AND d.device_id = ANY(%s)
"""


class EventToMatch(Payload, name="egress.match.requested.v1", service="egress"):
    """An event, with what decides which policies get it."""

    event: object
    source_event: str
    period: str
    time: datetime


@subscribe_in_transaction(
    PacketCounted,
    PeriodFinalised,
    ValuesCorrected,
    Triggered,
    Reset,
    automation.Completed,
    automation.Failed,
    ConnectivityChanged,
)
def on_events(events: list[Event]) -> None:
    """If this fails, a worker tries again later, so that no partner feed can keep a packet from the rules."""
    candidates = [_to_match(event) for event in events if _is_for_partners(event)]
    if candidates and not sql.try_in_savepoint(lambda: _queue_deliveries(candidates)):
        outbox.add(*(outbox.Job("egress", match_later, candidate) for candidate in candidates))


@transaction.atomic
def match_later(candidate: EventToMatch) -> None:
    _queue_deliveries([candidate])


def _is_for_partners(event: Event) -> bool:
    """Imported readings are sent only as periods. What an upgrade recomputes is not sent at all."""
    if isinstance(event, PacketCounted):
        return not event.imported
    return not (isinstance(event, PeriodFinalised | ValuesCorrected) and event.recut)


def _to_match(event: Event) -> EventToMatch:
    period, time = PACKET, event.cause.context.device_time or event.produced_at
    if isinstance(event, PeriodFinalised):
        period, time = event.period, event.end_time
    return EventToMatch(event.cause, event=event.envelope, source_event=event.name, period=period, time=time)


def _queue_deliveries(candidates: list[EventToMatch]) -> None:
    names = {candidate.source_event for candidate in candidates}
    device_ids = {candidate.cause.context.device_id for candidate in candidates}
    if not (found := sql.fetch(POLICIES, [list(names), list(device_ids)])):
        return
    policies = Policy.objects.in_bulk({policy_id for _, _, policy_id in found})
    by_device = defaultdict(list)
    for device_id, owned_since, policy_id in found:
        if policy_id in policies:
            by_device[device_id].append((policies[policy_id], owned_since))
    deliveries = [
        (Delivery(policy=policy, device_id=candidate.device_id), msgspec.to_builtins(candidate.event))
        for candidate in candidates
        for policy, owned_since in by_device[candidate.cause.context.device_id]
        if _wants(policy, candidate, owned_since)
    ]
    feeding.queue(deliveries)


def _wants(policy: Policy, candidate: EventToMatch, owned_since: datetime | None) -> bool:
    if owned_since and candidate.time < owned_since:  # it happened under a former owner
        return False
    if candidate.source_event != policy.source_event:
        return False
    return policy.source_event != WINDOW_READY or candidate.period == policy.period
