from collections.abc import Mapping

from apps.core import locks
from apps.devices.models import Device


def store_detected(kinds: Mapping[str, str]) -> dict[str, str]:
    """Store the kinds that devices' packets show, unless a device's model has a kind. Return what was stored."""
    if not kinds:
        return {}
    devices = Device.objects.filter(pk__in=kinds).exclude(model__kind__gt="").only("pk")
    # A locked row is skipped, because its holder may be waiting for the caller's station. The next packet tries again.
    learned = {device.pk: kinds[device.pk] for device in locks.hold_rows(locks.Lock.DEVICE, devices, skip_locked=True)}
    for kind in set(learned.values()):
        Device.objects.filter(pk__in=[pk for pk in learned if learned[pk] == kind]).update(kind=kind)
    return learned
