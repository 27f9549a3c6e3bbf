from django.http import HttpRequest

from apps.accounts import phones
from apps.accounts.login_names import login_key
from apps.accounts.models import User


def get_counted_name(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Return the name under which django-axes counts a failed login, so that all its spellings share one limit.

    Namesakes are counted separately, because otherwise a login by one would reset the count of guesses at the other.
    """
    typed = (credentials or request.POST).get("username") or ""
    try:
        return User.objects.get_by_natural_key(typed).username
    except User.DoesNotExist:
        # All spellings of an unknown number share a count too, or the lock-out would show which numbers are known.
        key = phones.parse(typed) or login_key(typed)
        return f"({key[:250]})"  # no form accepts brackets in a name, so this is nobody's count
