from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Updated
from apps.core.partitions import PartitionDayField
from apps.devices.models import Device, Sim


class Heartbeat(models.Model):
    """One ping."""

    pk = models.CompositePrimaryKey("sim_id", "create_time")
    create_time = PartitionDayField()
    rtt_ms = models.FloatField(null=True, help_text="Null if no answer came.")
    sim = models.ForeignKey(Sim, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")

    class Meta:
        db_table = "heartbeats"


class Connectivity(Updated):
    """The state of a SIM's connection, by its pings, or of a device's, by its MQTT session."""

    class State(models.TextChoices):
        UNKNOWN = "unknown", _("Unknown")
        ONLINE = "online", _("Online")
        DEGRADED = "degraded", _("Degraded")
        OFFLINE = "offline", _("Offline")

    sim = models.OneToOneField(Sim, models.CASCADE, null=True, related_name="connectivity", verbose_name="SIM")
    device = models.OneToOneField(Device, models.CASCADE, verbose_name=_("device"), null=True, related_name="+")
    state = models.CharField(_("state"), max_length=8, choices=State)
    since = models.DateTimeField(_("since"))
    failures = models.IntegerField(_("failures"), default=0, help_text=_("In a row."))
    rtt_ms = models.FloatField(_("round trip (ms)"), null=True)
    answer_time = models.DateTimeField(_("last answer"), null=True)

    class Meta:
        db_table = "connectivity_state"
        verbose_name = _("connection")
        verbose_name_plural = _("connections")
        constraints = [
            models.CheckConstraint(condition=models.Q(sim=None) ^ models.Q(device=None), name="a_sim_or_a_device")
        ]

    def __str__(self) -> str:
        return f"{self.sim_id or self.device_id}: {self.get_state_display()}"


class Availability(Updated):
    """How many of a SIM's pings were answered on one day, in `QAPU_TIME_ZONE`."""

    pk = models.CompositePrimaryKey("sim_id", "day")
    sim = models.ForeignKey(Sim, models.CASCADE, db_index=False, related_name="+")
    day = models.DateField()
    pings = models.IntegerField()
    answered = models.IntegerField()

    class Meta:
        db_table = "sim_availability"

    @property
    def availability_pct(self) -> float:
        return round(100 * self.answered / self.pings, 2)


class Rounds(Updated):
    """One row: when the last round of pings began, and what kept it from counting."""

    start_time = models.DateTimeField()
    problem = models.CharField(max_length=200, blank=True)

    class Meta:
        db_table = "heartbeat_rounds"
