from collections import defaultdict

from apps.accounts.models import User
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import ownership
from apps.devices.events import ProtectionsPassed
from apps.devices.models import Device
from apps.handovers import events


class Heirs:
    """Who takes over what stops a pump, and what they are to be told of."""

    def __init__(self) -> None:
        self._owners: dict[str, User | None] = {}
        self._names: dict[str, list[str]] = defaultdict(list)
        self._of_staff: list[str] = []

    def of(self, device: Device) -> User | None:
        """The device's owner. None stands for the staff."""
        if device.pk not in self._owners:
            self._owners[device.pk] = ownership.owner_of(device)
        return self._owners[device.pk]

    def note(self, device: Device, name: str) -> None:
        self._names[device.pk].append(name)

    def note_for_staff(self, name: str) -> None:
        self._of_staff.append(name)

    def announce(self) -> None:
        for device_id, names in self._names.items():
            owner = self._owners.get(device_id)
            if owner and owner.is_active:
                publish(ProtectionsPassed(Cause.of_device(device_id), names=names))
            else:
                publish(events.PassedToStaff(Cause.of_device(device_id), names=names))
        if self._of_staff:
            publish(events.PassedToStaff(Cause(), names=self._of_staff))
