from apps.core.models import Topic
from apps.core.publishing import Event

WaveBegun = Event("fota.wave.begun.v1", "fota", Topic.EVENT, "A rollout has taken its next devices.")
Updated = Event("fota.device.updated.v1", "fota", Topic.EVENT, "A device reported the rollout's version.")
Failed = Event(
    "fota.device.failed.v1", "fota", Topic.ERROR, "A device's download or burn failed, or was never confirmed."
)
Stopped = Event("fota.rollout.stopped.v1", "fota", Topic.ALERTS, "A wave passed the failure limit; the rollout stops.")
Finished = Event("fota.rollout.finished.v1", "fota", Topic.EVENT, "A rollout has dealt with all of its devices.")
