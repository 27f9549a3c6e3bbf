"""Everyone who has access to a device, with each way in which they have it."""

from collections import defaultdict
from collections.abc import Iterator

from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.models import SYSTEM_ID, Membership, User
from apps.devices import access, sites
from apps.devices.models import Authority, Device, Site


def ways_by_person(device: Device, reader: User) -> dict[User, list[str]]:
    """It has only the ways whose rows the reader may view."""
    found = defaultdict(list)
    for person, way in _ways(device, reader):
        if person.is_active:
            found[person].append(way)
    return dict(found)


def _ways(device: Device, reader: User) -> Iterator[tuple[User, str]]:
    if staff.has_view_permission(reader, Authority):
        for authority in device.authorities.select_related("user").order_by("id"):
            yield authority.user, authority.get_role_display()
    sees_members = staff.has_view_permission(reader, Membership)
    memberships = Membership.objects.select_related("user", "project").order_by("role", "id")
    if sees_members:
        assigned = access.viewers_of([device.pk], [access.MEMBER])[device.pk]
        for each in memberships.filter(project__devices=device):
            if each.role != access.MEMBER or each.user_id in assigned:
                yield each.user, _("In {project}. {role}").format(role=each.get_role_display(), project=each.project)
    site = sites.of_device(device)
    if site and staff.has_view_permission(reader, Site):
        yield site.owner, _("Owner of its site")
        if sees_members and site.project_id not in (None, device.project_id):
            for each in memberships.filter(project=site.project_id, role=Membership.Role.ADMIN, user__is_program=False):
                yield each.user, _("Manages its site, in {project}").format(project=each.project)
    if staff.has_view_permission(reader, User):
        for person in User.objects.filter(pk__in=staff.all_with_view_permission(Device) - {SYSTEM_ID}).order_by("id"):
            yield person, _("Staff, for every device")
