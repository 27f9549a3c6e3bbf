"""A step's webhook. Every try sends the same id and the same bytes."""

import json

import httpx
import msgspec
from django.utils.translation import gettext_noop

from apps.actions.events import StepRequested
from apps.actions.models import Step, StepRun
from apps.core import outbound, outbox
from apps.core.envelope import Fault
from apps.devices import ownership
from apps.devices.models import Device


def queue(step: Step, device: Device, request: StepRequested) -> None:
    """A server that hangs holds a thread, so the call counts against the share of each party involved."""
    parties = {"server": httpx.URL(step.url).netloc.decode()[:200]}
    if owner := ownership.owner_of(device):
        parties["owner"] = str(owner.pk)
    parties["author"] = str(step.author_id)
    if device.project_id:
        parties["project"] = str(device.project_id)
    key = " ".join(f"{kind} {name}" for kind, name in parties.items())
    outbox.add(outbox.Job("webhook", call, request, key=key, parties=parties))


def call(request: StepRequested) -> None:
    run = StepRun.objects.select_related("step").filter(pk=request.run_id).first()
    if not run or run.status == StepRun.Status.DONE:
        return
    content = {
        "id": run.key,
        "type": run.on,
        "device_id": request.device_id,
        "trace_id": request.cause.trace_id,
        "alarm_id": request.alarm_id,
        "group_id": request.group_id,
        "group_name": request.group_name,
        "time": request.time,
        "rules": request.rules,
    }
    body = json.dumps(msgspec.to_builtins(content), sort_keys=True, ensure_ascii=False).encode()
    try:
        if run.step and run.step.url:
            outbound.post(run.step.url, body, {"Content-Type": "application/json", "Idempotency-Key": run.key})
            run.status, run.detail = StepRun.Status.DONE, ""
        else:
            run.status, run.detail = StepRun.Status.SKIPPED, gettext_noop("The step was deleted.")
    except Fault as fault:
        run.status, run.detail = StepRun.Status.FAILED, fault.error.message
        raise
    finally:
        run.save(update_fields=["status", "detail", "update_time"])
