"""The names by which people appear to each other. Only those who share a device or a project see them.

Anyone can count through the users' ids, so a role that was given by id shows nobody's name until it is accepted.
"""

import re
from collections.abc import Collection, Iterable

from django.db.models import Q
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.models import SYSTEM_ID, Membership, User
from apps.devices.models import Authority

ADDRESS = re.compile(r"@|^\+?[\d.-]{7,}$")  # a username that is an e-mail address or a phone number


def names_for(viewer: User, user_ids: Iterable[int | None]) -> dict[int, str]:
    """The names that the viewer may see, by user id, in at most one query."""
    wanted = {user_id for user_id in user_ids if user_id is not None}
    names = {SYSTEM_ID: "Qapu", viewer.pk: name_of(viewer)}
    if others := wanted - names.keys():
        people = User.objects.filter(pk__in=others).only("first_name", "last_name", "username")
        if not staff.has_view_permission(viewer, User):
            people = people.filter(_shares_with(viewer))
        names |= {person.pk: name_of(person) for person in people}
    return {user_id: name for user_id, name in names.items() if user_id in wanted}


def is_known_to(viewer: User, person: User) -> bool:
    return staff.has_unlimited_access(viewer) or bool(names_for(viewer, [person.pk]))


def still_sharing(person_ids: Collection[int], device_ids: Collection[str]) -> set[tuple[int, str]]:
    """The pairs of a person and a device for which all who have a role on that device may see the person's name."""
    own = Authority.objects.filter(user__in=person_ids, device__in=device_ids, is_accepted=True)
    members = Membership.objects.filter(user__in=person_ids, project__devices__in=device_ids)
    return {*own.values_list("user", "device"), *members.values_list("user", "project__devices")}


def name_of(person: User) -> str:
    if name := person.get_full_name():
        return name
    return _("User {}").format(person.pk) if ADDRESS.search(person.username) else person.username


def _shares_with(viewer: User) -> Q:
    own = Authority.objects.filter(user=viewer)
    projects = Membership.objects.filter(user=viewer).values("project")
    holders = Authority.objects.filter(Q(device__in=own.values("device")) | Q(device__project__in=projects))
    members = Membership.objects.filter(Q(project__in=projects) | Q(project__in=own.values("device__project")))
    return Q(pk__in=holders.filter(is_accepted=True).values("user")) | Q(pk__in=members.values("user"))
