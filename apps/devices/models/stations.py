from django.db import models

from apps.core.models import Created, Updated
from apps.devices.models.device import Device


class Station(Updated):
    """The pump or weather mast that a device is fitted to.

    Rule groups, schedules, lock-outs and the pump's state belong to this row. A swap points it at the new device, so
    they all stay with the motor.
    """

    device = models.OneToOneField(Device, models.CASCADE, related_name="station")
    swapped_from = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="+", help_text="Where its device was until it was swapped out."
    )

    class Meta:
        db_table = "stations"

    def __str__(self) -> str:
        return str(self.device)


class Swap(Created):
    """One device took another's place at a pump. From `time` on, the pump's history is the new device's."""

    old = models.ForeignKey(Device, models.CASCADE, related_name="+")
    new = models.ForeignKey(Device, models.CASCADE, related_name="+")
    time = models.DateTimeField()

    class Meta:
        db_table = "swaps"
        default_permissions = ()
