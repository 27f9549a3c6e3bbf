"""Partners' secrets are stored encrypted, under a key that is derived from Qapu's own and lies outside the database."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext

from apps.core.envelope import Fault


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("egress", "secrets", algorithm="sha256").digest()))


def seal(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def unseal(sealed: str) -> str:
    try:
        return _cipher().decrypt(sealed).decode() if sealed else ""
    except InvalidToken:
        message = gettext("The secret was stored under another secret key; enter it again.")
        raise Fault("SECRET_UNREADABLE", message) from None
