"""Compares text without regard to case or accents: `çayır`, `ÇAYIR` and `cayir` are the same.

PostgreSQL's lower() and ILIKE depend on the database's locale, so Python and SQL both map the letters listed here.
"""

import re
import unicodedata

from django.db.models import Transform

ACCENTS = "[\u0300-\u036f]"  # the combining marks, which NFKD splits from their letters
# The Latin capitals that remain after that split. The dotless i is the one Turkish letter that NFKD leaves whole.
CAPITALS = "ABCDEFGHIJKLMNOPQRSTUVWXYZÆÐØÞĐĦŁŊŒƏ"
ORIGINALS = CAPITALS + "ı"  # the index of login names also uses these two, and must be rebuilt if they change
REPLACEMENTS = CAPITALS.lower() + "i"


def fold(text: str) -> str:
    without_accents = re.sub(ACCENTS, "", unicodedata.normalize("NFKD", text))
    return without_accents.translate(str.maketrans(ORIGINALS, REPLACEMENTS))


class Folded(Transform):
    """`fold` in SQL, applied to both sides of a lookup such as `name__folded__contains="cayir"`."""

    lookup_name = "folded"
    bilateral = True
    template = (
        f"translate(regexp_replace(normalize(%(expressions)s, NFKD), '{ACCENTS}', '', 'g'),"
        f" '{ORIGINALS}', '{REPLACEMENTS}')"
    )
