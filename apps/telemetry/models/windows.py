from django.db import models

from apps.core.models import Updated
from apps.devices.models import Device, device_reference
from apps.telemetry import periods


class Window(Updated):
    pk = models.CompositePrimaryKey("device_id", "start")
    device = device_reference()
    start = models.DateField(help_text="In the device's local calendar.")
    start_time = models.DateTimeField()
    end_time = models.DateTimeField()
    finalized = models.BooleanField(db_default=False)
    revision = models.IntegerField(db_default=1, help_text="Rises when a finalised window is replayed.")
    due_time = models.DateTimeField(null=True, help_text="When it is next to be closed; null once it is.")
    statistics = models.BinaryField(null=True, help_text="MessagePack: a summary for each variable.")

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["due_time"], condition=~models.Q(due_time=None), name="%(class)s_due")]

    def __str__(self) -> str:
        return f"{self.device_id} from {self.start}"


class DayWindow(Window):
    """A device's day, kept up to date with each packet."""

    newest_time = models.FloatField(help_text="Of its newest value, in seconds since 1970.")

    class Meta(Window.Meta):
        db_table = "windows_1d"


class WeekWindow(Window):
    """A device's week, from Monday, rolled up from its days when it ends."""

    class Meta(Window.Meta):
        db_table = "windows_1w"


class MonthWindow(Window):
    """A device's month, rolled up from its days when it ends."""

    class Meta(Window.Meta):
        db_table = "windows_1m"


WINDOW_MODELS: dict[str, type[DayWindow | WeekWindow | MonthWindow]] = {
    periods.DAY: DayWindow,
    periods.WEEK: WeekWindow,
    periods.MONTH: MonthWindow,
}


class Horizon(Updated):
    """One row, once retention has removed values or windows: days before this time are never computed again."""

    time = models.DateTimeField()
    shared_since = models.DateTimeField(
        null=True, help_text="The horizon at the upgrade that began to share amounts; days before it have no shares."
    )

    class Meta:
        db_table = "window_horizon"


class Recut(Updated):
    """A device whose windows an upgrade has outdated. The rows are deleted once all are computed again."""

    device = models.OneToOneField(Device, models.CASCADE, primary_key=True, related_name="+")
    first_day = models.DateField()
    last_day = models.DateField(help_text="Its newest at the upgrade.")
    next_day = models.DateField(null=True, help_text="Null once it is done.")

    class Meta:
        db_table = "window_recuts"
