from apps.core.models import Topic
from apps.core.publishing import Event


class LabelIssued(Event, name="device.claim_code.issued.v1", service="devices", topic=Topic.AUDIT):
    """A device got a claim code, which replaces any earlier one."""

    by: int
