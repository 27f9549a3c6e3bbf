from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Membership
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


class PumpAssignment(Updated):
    """A project's member may use this pump. It hangs on the station, so a swap keeps it."""

    membership = models.ForeignKey(Membership, models.CASCADE, verbose_name=_("member"), related_name="assignments")
    station = models.ForeignKey(Station, models.CASCADE, verbose_name=_("device"), related_name="assignments")

    class Meta:
        db_table = "pump_assignments"
        verbose_name = _("assigned pump")
        verbose_name_plural = _("assigned pumps")
        constraints = [models.UniqueConstraint(fields=["membership", "station"], name="one_assignment_a_pump")]

    def __str__(self) -> str:
        return f"{self.membership.user}, {self.station}"

    @property
    def device_id(self) -> str:
        return self.station.device_id


class Swap(Created):
    """One device took another's place at a pump. From `time` on, the pump's history is the new device's."""

    old = models.ForeignKey(Device, models.CASCADE, related_name="+")
    new = models.ForeignKey(Device, models.CASCADE, related_name="+")
    time = models.DateTimeField()

    class Meta:
        db_table = "swaps"
        default_permissions = ()
