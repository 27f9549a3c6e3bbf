"""A login name ignores case and the dot on an i, so IŞIK is ışık and ALI is Ali. Other accents still count."""

import unicodedata

from django.db.models import Transform

from apps.core.search import ORIGINALS, REPLACEMENTS


def login_key(username: str) -> str:
    """Return what all spellings of a name share. NFKD splits İ into an I and the combining dot U+0307."""
    decomposed = unicodedata.normalize("NFKD", username)
    return decomposed.translate(str.maketrans(ORIGINALS, REPLACEMENTS)).replace("i\u0307", "i")


class LoginKey(Transform):
    """`login_key` in SQL. An index stores it, so a change here needs a migration."""

    template = f"replace(translate(normalize(%(expressions)s, NFKD), '{ORIGINALS}', '{REPLACEMENTS}'), 'i\u0307', 'i')"
