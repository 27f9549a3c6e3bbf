"""Makes one attempt at a delivery, and decides what follows from it."""

from datetime import date, datetime, timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_noop

from apps.accounts.models import User
from apps.core import outbound, outbox
from apps.core.envelope import Cause, Fault
from apps.core.payloads import Payload
from apps.core.publishing import publish
from apps.core.retries import RetryPolicy
from apps.devices.models import Device
from apps.egress import events, transforms, transports
from apps.egress.models import Delivery, Policy, parse_waits
from apps.notifications import composing
from apps.notifications.models import Kind
from apps.telemetry import history, statistics
from apps.telemetry.periods import Period

Status = Delivery.Status
ATTEMPTS_KEPT = 20
LONGEST_WAIT = timedelta(days=7)
INACTIVE_WAIT = timedelta(hours=1)


class EventToSend(Payload, name="egress.delivery.requested.v1", service="egress"):
    """Its trace id is the `message_id` of its delivery."""

    event: dict[str, Any]


def send(request: EventToSend) -> None:
    unsent = Delivery.objects.filter(message_id=request.cause.trace_id, status__in=[Status.WAITING, Status.FAILED])
    if not (delivery := unsent.select_related("policy", "device").first()):
        return
    if delivery.status == Status.FAILED:  # it is being replayed
        if delivery.policy.update_time > delivery.update_time:  # The transform may have been corrected since.
            delivery.body = ""
        delivery.tries = 0
        record_attempt(delivery, Status.WAITING, gettext_noop("Replayed."))
    if _device_has_left(delivery, request.produced_at):
        record_attempt(delivery, Status.SKIPPED, gettext_noop("The device has left the project, or changed hands."))
        return
    try:
        _postpone_if_paused(delivery)
        delivery.body = delivery.body or body_of(delivery.policy, _for_device(request.event, delivery.device))
        if not delivery.body:
            record_attempt(delivery, Status.SKIPPED, gettext_noop("The transform gave null."))
            return
        if not delivery.tries:
            delivery.save(update_fields=["body"])  # before it is sent, so that a try after a crash has the same bytes
        reply = transports.deliver(delivery)
    except Fault as fault:
        raise _after_failure(delivery, fault) from None
    delivery.tries += 1
    record_attempt(delivery, Status.DELIVERED, reply)
    if delivery.policy.resume_time and not delivery.is_test:
        _set_resume_time(delivery.policy, None)


def body_of(policy: Policy, event: dict[str, object]) -> str:
    shaped = transforms.apply(policy.transform_profile, event)
    try:
        return "" if shaped is None else msgspec.json.encode(shaped).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Fault("TRANSFORM_ERROR", f"The transform's result is not JSON: {error}") from None


def _device_has_left(delivery: Delivery, queued: datetime) -> bool:
    if not (device := delivery.device):
        return False
    return device.project_id != delivery.policy.project_id or bool(device.owned_since and device.owned_since > queued)


def _postpone_if_paused(delivery: Delivery) -> None:
    policy, now = delivery.policy, timezone.now()
    until = policy.resume_time if policy.is_active else now + INACTIVE_WAIT
    if until and until > now and not delivery.is_test:
        if not delivery.tries and now - delivery.update_time > LONGEST_WAIT:
            raise Fault("EXPIRED", f"It has waited for {LONGEST_WAIT.days} days.")
        raise outbox.Postpone(until, with_later_jobs=True)


def _for_device(event: dict[str, Any], device: Device | None) -> dict[str, object]:
    """Add the device to an event, and cut a period down to the present owner's part of it."""
    if not device:
        return event
    data, since = event["data"], device.owned_since
    if since and data.get("period") and datetime.fromisoformat(data["start_time"]) < since:
        period = Period(data["period"], date.fromisoformat(data["start"]))
        summaries = history.part(history.Span(device.pk, device.zone, since), period)
        event = event | {"data": data | {"start_time": since.isoformat(), "values": statistics.describe(summaries)}}
    return event | {"device": {"id": device.pk, "name": device.name, "time_zone": device.time_zone}}


def record_attempt(delivery: Delivery, status: Status, result: str) -> None:
    delivery.status = status
    delivery.attempts = [*delivery.attempts, {"time": timezone.now().isoformat(), "result": result}][-ATTEMPTS_KEPT:]
    delivery.save()


@transaction.atomic
def _after_failure(delivery: Delivery, fault: Fault) -> Exception:
    """Record a failed try. Returns what to raise to the outbox: a `Postpone` for a retry, or else a final `Fault`."""
    policy, error = delivery.policy, fault.error
    delivery.tries += 1
    retries = RetryPolicy(max_retries=policy.retry_max, wait_seconds=parse_waits(policy.backoff_profile))
    if retries.allows_retry(delivery.tries, error) and not delivery.is_test:
        record_attempt(delivery, Status.WAITING, error.message)
        wait = retries.wait_after(delivery.tries)
        if not isinstance(fault, outbound.Unavailable):
            return outbox.Postpone(timezone.now() + wait)
        until = timezone.now() + max(wait, fault.wait)
        _set_resume_time(policy, until, error.message)
        return outbox.Postpone(until, with_later_jobs=True)
    record_attempt(delivery, Status.FAILED, error.message)
    if not delivery.is_test:
        _report_failure(delivery, fault)
    return Fault(error.code, error.message)


def _set_resume_time(policy: Policy, until: datetime | None, reason: str = "") -> None:
    """While a partner is down, only one delivery for each outbox key is retried, and the others wait behind it."""
    if until and not policy.resume_time:
        publish(events.PartnerDown(Cause(), policy_id=policy.pk, reason=reason))
    elif policy.resume_time and not until:
        publish(events.PartnerBack(Cause(), policy_id=policy.pk))
    Policy.objects.filter(pk=policy.pk).update(resume_time=until)


def _report_failure(delivery: Delivery, fault: Fault) -> None:
    policy = delivery.policy
    cause = Cause.of_device(delivery.device_id)
    publish(events.Failed(cause, fault.error, policy_id=policy.pk, delivery_id=delivery.pk))
    if policy.notify_on_fail:
        people = User.objects.filter(is_active=True, is_program=False)
        admins = people.filter(memberships__project=policy.project_id, memberships__role="admin")
        composing.notify_all(
            admins or people.filter(pk=policy.updated_by_id, is_staff=True),
            Kind.EGRESS,
            lambda _: {"policy": policy.name, "reason": fault.error.message},
            key=f"egress:{policy.pk}:{timezone.now():%Y%m%d}",  # once a day, however many fail
            cause=Cause(),
        )
