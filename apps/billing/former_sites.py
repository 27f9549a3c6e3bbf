"""A project goes on billing the time for which it had a site. The owner cannot change that, but the project can."""

from django.db.models import Exists, OuterRef, QuerySet

from apps.accounts.models import User
from apps.billing import charging
from apps.billing.meter_settings import priced_by_others
from apps.billing.models import Charge, SiteMove
from apps.devices.models import Site


def give_up(move: SiteMove) -> None:
    """The project never had the site. Its time there passes to whoever had the site next."""
    move.delete()
    charging.redo_site(move.site_id)


def closed_to(user: User) -> QuerySet[Charge]:
    """The charges that projects have priced at sites that have left them, unless the user manages those projects."""
    has_left = Site.objects.filter(pk=OuterRef("site")).exclude(project=OuterRef("project"))
    return priced_by_others(user).filter(Exists(has_left))
