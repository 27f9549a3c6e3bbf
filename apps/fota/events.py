from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class WaveBegun(Event, name="fota.wave.begun.v1", service="fota", topic=Topic.EVENT):
    """A rollout has taken its next devices."""

    rollout_id: int
    wave: int
    devices: int


class Updated(Event, name="fota.device.updated.v1", service="fota", topic=Topic.EVENT):
    """A device reported the rollout's version."""

    rollout_id: int
    version: str


class Failed(Event, name="fota.device.failed.v1", service="fota", topic=Topic.ERROR):
    """A device's download or burn failed, or was never confirmed."""

    rollout_id: int


class Stopped(Event, name="fota.rollout.stopped.v1", service="fota", topic=Topic.ALERTS):
    meaning = gettext_noop("A wave passed the failure limit; the rollout stops.")
    rollout_id: int
    wave: int
    failed: int
    of: int


class Finished(Event, name="fota.rollout.finished.v1", service="fota", topic=Topic.EVENT):
    """A rollout has dealt with all of its devices."""

    rollout_id: int
    devices: dict[str, int]
