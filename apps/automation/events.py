from apps.core.models import Topic
from apps.core.publishing import Event

Completed = Event("automation.job.completed.v1", "automation", Topic.EVENT, "A run has queued its command.")
Failed = Event("automation.job.failed.v1", "automation", Topic.ERROR, "A run was missed, or its command was refused.")
