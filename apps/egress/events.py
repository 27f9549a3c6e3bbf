from apps.core.models import Topic
from apps.core.publishing import Event

Requested = Event("egress.delivery.requested.v1", "egress", None, "An event waits to be sent to a partner.")
Failed = Event("egress.delivery.failed.v1", "egress", Topic.INTEGRATION, "A delivery became a dead letter.")
PartnerDown = Event("egress.partner.down.v1", "egress", Topic.INTEGRATION, "A partner is down or busy; its line waits.")
PartnerBack = Event("egress.partner.back.v1", "egress", Topic.INTEGRATION, "A partner takes deliveries again.")
