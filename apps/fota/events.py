from apps.core.models import Topic
from apps.core.publishing import Event

WAVE_BEGUN = Event("fota.wave.begun.v1", "fota", Topic.EVENT, "A rollout has taken its next devices.")
UPDATED = Event("fota.device.updated.v1", "fota", Topic.EVENT, "A device reported the rollout's version.")
FAILED = Event(
    "fota.device.failed.v1", "fota", Topic.ERROR, "A device's download or burn failed, or was never confirmed."
)
STOPPED = Event("fota.rollout.stopped.v1", "fota", Topic.ALERTS, "A wave passed the failure limit; the rollout stops.")
FINISHED = Event("fota.rollout.finished.v1", "fota", Topic.EVENT, "A rollout has dealt with all of its devices.")
