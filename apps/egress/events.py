from apps.core.models import Topic
from apps.core.publishing import Event


class Failed(Event, name="egress.delivery.failed.v1", service="egress", topic=Topic.INTEGRATION):
    """A delivery became a dead letter."""

    policy_id: int
    delivery_id: int


class PartnerDown(Event, name="egress.partner.down.v1", service="egress", topic=Topic.INTEGRATION):
    """A partner is down or busy; its deliveries wait."""

    policy_id: int
    reason: str


class PartnerBack(Event, name="egress.partner.back.v1", service="egress", topic=Topic.INTEGRATION):
    """A partner takes deliveries again."""

    policy_id: int
