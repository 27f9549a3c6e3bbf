"""A person loses a role, their place among the staff, or their account."""

import re

from axes.models import AccessAttempt
from django.contrib.admin.models import LogEntry
from django.db import transaction
from django.utils.translation import gettext as _
from knox.models import AuthToken

from apps.accounts import staff
from apps.accounts.events import AccountDeleted
from apps.accounts.models import SYSTEM_ID, Membership, Project, User
from apps.codes import phone_codes
from apps.commands import queueing
from apps.commands.models import STOP, CommandType, Source
from apps.commands.safety import Refused
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices import access, ownership
from apps.devices.events import OwnerDeleted
from apps.devices.models import Authority, Device, Invitation, Site
from apps.finance.models import Tariff
from apps.handovers import devices, events, rights
from apps.notes.models import Note
from apps.notifications.models import Message, Mute, PumpSubscription, PushToken


@transaction.atomic
def revoke(authority: Authority) -> None:
    """The authority is read again under the lock, because a swap may have moved it to a new device."""
    ownership.lock_all(Device.objects.filter(authorities=authority.pk))
    if not (stored := Authority.objects.filter(pk=authority.pk).first()):
        return
    if stored.role == Authority.Role.OWNER:
        raise Conflict("IS_OWNER", _("Ownership ends only by a transfer."))
    stored.delete()
    rights.end([stored.user], [stored.device_id])


@transaction.atomic
def change_role(membership: Membership, role: str) -> None:
    user = ownership.lock_person(membership.user)
    old = Membership.objects.get(pk=membership.pk).role
    membership.role = role
    membership.save()
    if role != Membership.Role.MEMBER:
        membership.assignments.all().delete()
    if old in access.COMMANDERS and role not in access.COMMANDERS:
        rights.end([user], _lock_devices(membership.project_id))
    elif old != role and (old == Membership.Role.ADMIN or role not in access.COMMANDERS):
        rights.end([user], [])


@transaction.atomic
def remove_member(membership: Membership) -> None:
    user = ownership.lock_person(membership.user)
    if user.is_program:
        User.objects.filter(pk=membership.user_id).update(is_active=False)
        AuthToken.objects.filter(user=membership.user).delete()
    membership.delete()
    rights.end([user], _lock_devices(membership.project_id))


@transaction.atomic
def delete_project(project: Project) -> None:
    members = project.members.select_related("user").order_by("user")
    for membership in members:
        ownership.lock_person(membership.user)
    for membership in members:
        remove_member(membership)
    project.delete()


def _lock_devices(project_id: int) -> set[str]:
    return ownership.lock_all(Device.objects.filter(project=project_id))


@transaction.atomic
def after_change(user: User) -> None:
    """Call this when an account was deactivated, or may have lost a permission."""
    user = ownership.lock_person(user)  # The new instance has no cached permissions.
    if user.is_active:
        rights.review(user)
        return
    rights.lock(user)
    by_project = Device.objects.filter(project__members__user=user).values_list("pk", flat=True)
    rights.end([user], [*user.authorities.values_list("device", flat=True), *by_project])
    for device in Device.objects.filter(authorities__user=user, authorities__role="owner", is_active=True):
        publish(events.OwnerDeactivated(Cause.of_device(device.pk), user=user.pk))


@transaction.atomic
def delete_account(user: User) -> None:
    """Stop the user's pumps, leave them without an owner, and delete the user's sites and personal data."""
    rights.lock(user)
    if staff.leaves_no_superuser([user]):
        raise Conflict("LAST_SUPERUSER", str(staff.LAST_SUPERUSER))
    for device in Device.objects.filter(authorities__user=user, authorities__role="owner"):
        _stop_ownerless_pump(device, user)
        devices.transfer(device, None)

    shared = list(user.authorities.values_list("device", flat=True))
    user.authorities.all().delete()
    user.memberships.all().delete()
    _forget_addresses(user)
    _rename_in_admin_history(user)
    _anonymize(user)
    publish(AccountDeleted(Cause(), user=user.pk))
    rights.end([user], shared)
    rights.remove_other_rules(user)
    Invitation.objects.filter(invited_by=user, installed_since=None).delete()
    Site.objects.filter(owner=user).delete()
    Tariff.objects.filter(owner=user, contracts=None).delete()
    Note.objects.filter(author=user).delete()
    for model in (Message, Mute, PumpSubscription, PushToken):
        model.objects.filter(user=user).delete()


def _forget_addresses(user: User) -> None:
    """Delete the user's number and network addresses from the tables that have no foreign key to the user."""
    AccessAttempt.objects.filter(username=user.username).delete()
    if user.verified_phone:
        phone_codes.forget(user.verified_phone)
        Invitation.objects.filter(phone=user.verified_phone).delete()


def _rename_in_admin_history(user: User) -> None:
    """The admin's history keeps the title of each row that staff have changed, such as "ayse, Ova: Viewer"."""
    known_as = filter(None, [user.email, user.phone, user.get_full_name(), user.username])
    pattern = rf"(?<![\w.@+-])({'|'.join(map(re.escape, known_as))})(?![\w.@+-])"
    for entry in LogEntry.objects.filter(object_repr__regex=pattern):
        entry.object_repr = re.sub(pattern, _deleted_name(user), entry.object_repr)[:200]
        entry.save()


def _deleted_name(user: User) -> str:
    return f"(deleted {user.pk})"


def _anonymize(user: User) -> None:
    """Commands and the audit trail refer to the user's row, so it stays, without any personal data."""
    AuthToken.objects.filter(user=user).delete()
    user.username = _deleted_name(user)
    user.is_active = user.is_staff = user.is_superuser = False
    user.first_name = user.last_name = user.email = user.phone = user.chat_id = ""
    user.set_unusable_password()
    user.save()


def finish_deletion(event: AccountDeleted) -> None:
    """For a deletion that was still in the outbox when its database was migrated."""
    delete_account(User.objects.get(pk=event.user))


def _stop_ownerless_pump(device: Device, owner: User) -> None:
    if not device.is_active:
        return
    try:
        queueing.request(device, CommandType.objects.get(pk=STOP), User.objects.get(pk=SYSTEM_ID), Source.SYSTEM)
    except Refused:  # It is a weather station, or staff have declared that its firmware has no stop.
        return
    operators = [user.pk for user in access.people_of(device.pk, access.COMMANDERS) if user != owner]
    publish(OwnerDeleted(Cause.of_device(device.pk), operators=operators))
