"""Who of those that listen may see some devices now. The number of queries depends on neither of the two."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import Model

from apps.accounts import staff
from apps.accounts.models import User
from apps.devices import access
from apps.devices.models import Device
from apps.live.listeners import Listener


class Audience:
    def __init__(self, listeners: Iterable[Listener], device_ids: Collection[str]) -> None:
        self._by_user = defaultdict(list)
        for listener in listeners:
            self._by_user[listener.user_id].append(listener)
        self._viewers = access.viewers_of(device_ids)
        self._members = access.viewers_of(device_ids, [access.MEMBER])
        self._staff: dict[type[Model], set[int]] = {}
        self.devices = Device.objects.only("time_zone", "owned_since").in_bulk(device_ids)

    def streams_of(self, user_ids: Iterable[int], device_id: str | None) -> list[Listener]:
        """Return the streams of these users, except those that are for another device."""
        listeners = (listener for user_id in user_ids for listener in self._by_user.get(user_id, ()))
        return [listener for listener in listeners if listener.device_id in (None, device_id)]

    def staff_for(self, model: type[Model]) -> set[int]:
        """Return the staff who see every row of the model, from whichever owner's time."""
        if model not in self._staff:
            self._staff[model] = staff.all_with_view_permission(model)
        return self._staff[model]

    def of_device(self, device_id: str) -> list[Listener]:
        """Return all who may see the device's present state."""
        return self.streams_of(self.staff_for(Device) | self._viewers[device_id] | self._members[device_id], device_id)

    def sees_name(self, user_id: int, device_id: str, *, is_shared: bool) -> bool:
        """Whether the user may see a person's name. `is_shared` says that the person has the device or its project."""
        has_role = user_id in self._viewers[device_id] or user_id in self._members[device_id]
        return (is_shared and has_role) or user_id in self.staff_for(User)

    def of_row(
        self, model: type[Model], device_id: str, time: datetime | None, made_for: Iterable[int | None] = ()
    ) -> list[Listener]:
        """Return all who may see a row that was made at `time`. A project's plain members see only their own rows."""
        user_ids = self.staff_for(model)
        owned_since = self.devices[device_id].owned_since
        if not (time and owned_since and time < owned_since):
            user_ids = user_ids | self._viewers[device_id] | self._members[device_id].intersection(made_for)
        return self.streams_of(user_ids, device_id)
