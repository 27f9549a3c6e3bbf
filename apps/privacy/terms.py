from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.devices.field_errors import field_error
from apps.privacy.models import Acceptance, Terms


def in_force() -> Terms | None:
    return Terms.objects.defer("text").order_by("id").last()


def version_to_accept(user: User) -> str | None:
    terms = in_force()
    return terms.version if terms and not user.acceptances.filter(terms=terms).exists() else None


def accept(user: User, version: str, field: str = "version") -> Acceptance:
    """The caller names the version that they showed, so nobody accepts a text that came out while they were reading."""
    terms = in_force()
    if not terms or terms.version != version:
        raise field_error(field, _("Accept the version of the terms that is in force."), code="not_in_force")
    return Acceptance.objects.get_or_create(user=user, terms=terms)[0]
