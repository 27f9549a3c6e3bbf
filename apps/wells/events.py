from datetime import date

from apps.core.models import Topic
from apps.core.publishing import Event


class QuotaReached(Event, name="permit.quota.reached.v1", service="wells", topic=Topic.EVENT):
    """A site has drawn 80% or 100% of the water that its permit gives."""

    site: int
    permit: int
    percent: int
    used_m3: float
    estimated_m3: float
    runs_out_on: date | None
