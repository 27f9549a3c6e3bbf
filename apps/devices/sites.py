"""Finds a device's site, and puts a site into a project, whose admins then manage it, or takes it out."""

from django.db.models import Q, QuerySet

from apps.accounts.models import Project, User
from apps.accounts.projects import projects_of
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import access, events
from apps.devices.models import Device, Site


def of_device(device: Device) -> Site | None:
    """The site at which it is installed now."""
    return Site.objects.filter(placements__device=device, placements__end_time=None).first()


def possible_projects(user: User) -> QuerySet[Project]:
    """A site's water is charged to the project's members, so its owner must be an admin or have a device there."""
    owned = access.devices_of(user, access.OWNER)
    return Project.objects.filter(Q(pk__in=projects_of(user, to_manage=True)) | Q(pk__in=owned.values("project")))


def save(site: Site) -> None:
    """Store a site. Call this in a transaction, with the site's row locked if it exists."""
    old = Site.objects.filter(pk=site.pk).values_list("project", flat=True).first()
    site.save()
    if old != site.project_id:
        publish(events.SiteProjectChanged(Cause(), site=site.pk, old=old, new=site.project_id))
