from apps.core.models import Topic
from apps.core.publishing import Event

Passed = Event(
    "handover.passed.v1", "devices", Topic.EVENT, "Protections or stop schedules have passed to the device's owner."
)
PassedToStaff = Event(
    "handover.passed_to_staff.v1",
    "devices",
    Topic.ALERTS,
    "Protections or stop schedules have lost their author, and no owner can take them. They are now the staff's.",
)
OwnerDeleted = Event(
    "handover.owner_deleted.v1", "devices", Topic.ALERTS, "A pump is being stopped, as its owner deleted their account."
)
OwnerDeactivated = Event(
    "handover.owner_deactivated.v1",
    "devices",
    Topic.ALERTS,
    "A device's owner was deactivated. Its protections and stop schedules go on, but the owner gets no messages.",
)
