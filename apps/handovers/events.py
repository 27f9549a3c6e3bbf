from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class PassedToStaff(Event, name="handover.passed_to_staff.v1", service="devices", topic=Topic.ALERTS):
    meaning = gettext_noop(
        "Protections or stop schedules have lost their author, and no owner can take them. They are now the staff's."
    )
    names: list[str]


class OwnerDeactivated(Event, name="handover.owner_deactivated.v1", service="devices", topic=Topic.ALERTS):
    meaning = gettext_noop(
        "A device's owner was deactivated. Its protections and stop schedules go on, but the owner gets no messages."
    )
    user: int
