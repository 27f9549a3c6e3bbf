from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from apps.notifications.channels import CARRIERS


def check_channels() -> None:
    """A channel that is set up wrongly must show at the start, and not at the first alarm."""
    for carrier in CARRIERS.values():
        try:
            if carrier.is_configured:
                carrier.check_setting(getattr(settings, carrier.setting))
        except (ValueError, OSError) as error:  # the value is left out, as it may hold a password
            raise ImproperlyConfigured(f"{carrier.setting} cannot be used: {error}") from None
