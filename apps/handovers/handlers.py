from apps.core.publishing import subscribe_in_transaction
from apps.devices.events import SiteProjectChanged
from apps.devices.models import Placement
from apps.irrigation import backlog
from apps.telemetry.history import END


@subscribe_in_transaction(SiteProjectChanged)
def on_site_project_changed(events: list[SiteProjectChanged]) -> None:
    """A project charges for the irrigations at its sites, so those are worked out again."""
    for placement in Placement.objects.filter(site__in=[event.site for event in events]):
        backlog.add_history([placement.device_id], placement.start_time, placement.end_time or END)
