from apps.core.models import Topic
from apps.core.publishing import Event

Purged = Event("retention.purged.v1", "retention", Topic.AUDIT, "Archived rows were removed from the database.")
Restored = Event("retention.restored.v1", "retention", Topic.AUDIT, "An archive's rows were brought back.")
Failed = Event("retention.failed.v1", "retention", Topic.ALERTS, "An archive, purge or restore did not finish.")
