"""Links that open the operator's app."""

from django.conf import settings
from django.utils.translation import gettext as _


def to(screen: str, code: str = "") -> str:
    """Empty without QAPU_APP_URL. The code is in the fragment, which a browser sends to no server and no log."""
    if not settings.QAPU_APP_URL:
        return ""
    link = f"{settings.QAPU_APP_URL}/{screen}"
    return f"{link}#code={code}" if code else link


def add_to_mail(body: str, screen: str, code: str) -> str:
    if link := to(screen, code):
        return "\n\n".join([body, _("Or open this link:"), link])
    return body
