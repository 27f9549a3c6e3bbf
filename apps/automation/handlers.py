"""What becomes of automations when people lose a device, or a device changes. A run that has begun keeps its stop."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import User
from apps.automation import planning
from apps.automation.models import Automation, AutomationRun
from apps.commands.models import START, STOP
from apps.core.envelope import Envelope
from apps.devices import access


def on_access_ended(envelope: Envelope) -> None:
    for user in User.objects.filter(pk__in=envelope.data["users"]):
        lost = Automation.objects.filter(author=user).exclude(device__in=access.devices_of(user, access.COMMANDERS))
        for device_id in set(lost.values_list("device_id", flat=True)):
            with transaction.atomic():
                planning.hold(device_id)
                _keep_needed_stops(lost.filter(device=device_id), device_id)
                lost.filter(device=device_id).delete()


def _keep_needed_stops(lost: QuerySet[Automation], device_id: str) -> None:
    """Where a start without a duration stays, the stops pass to the owner, or the pump would run on."""
    starts = Automation.objects.filter(device=device_id, command=START, duration_sec=None).exclude(pk__in=lost)
    if starts.exists() and (owners := access.people_of(device_id, access.OWNER)):
        lost.filter(command=STOP).update(author=owners[0])


@transaction.atomic
def on_transferred(envelope: Envelope) -> None:
    """Those that staff wrote for the old owner end too."""
    planning.hold(str(envelope.context.device_id))
    Automation.objects.filter(device=envelope.context.device_id, update_time__lte=envelope.meta.produced_at).delete()


@transaction.atomic
def on_replaced(envelope: Envelope) -> None:
    old, new = str(envelope.context.device_id), envelope.data["new"]
    planning.hold(old, new)
    Automation.objects.filter(device=old).update(device=new)
    AutomationRun.objects.filter(device=old, stop_time__isnull=False).update(device=new)  # it is the same pump


@transaction.atomic
def on_time_zone_changed(envelope: Envelope) -> None:
    planning.hold(str(envelope.context.device_id))
    for automation in Automation.objects.filter(device=envelope.context.device_id, next_time__isnull=False):
        automation.next_time = automation.schedule.after(timezone.now())
        automation.save()
