import unicodedata

import pytest
from django.db.models import Value

from apps.accounts.models import Project
from apps.core.search import Folded, fold

pytestmark = pytest.mark.django_db


def find(**lookup):
    return list(Project.objects.filter(**lookup).values_list("name", flat=True))


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_search_ignores_case_and_accents(form):
    name = unicodedata.normalize(form, "Çayır Kuyusu, Kâğıthane İÖŞÜ")
    Project.objects.bulk_create([Project(name=name), Project(name="Bayır")])

    for text in ("çayır", "ÇAYIR", "cayir", "CAYİR", "c\u0327ayır", "KAGITHANE", "iosu"):
        assert find(name__folded__contains=text) == [name]
    assert find(name__folded="cayir kuyusu, kagithane iosu") == [name]
    assert find(name__folded="cayir") == []
    assert find(name__folded__in=["BAYIR", "tepe"]) == ["Bayır"]


def test_wildcards_stay_text():
    names = ["100%", "kuyu_1", "kuyu-1", "a\\b", "Ali'nin"]
    Project.objects.bulk_create(Project(name=name) for name in names)

    assert find(name__folded__contains="%") == ["100%"]
    assert find(name__folded__contains="\N{FULLWIDTH PERCENT SIGN}") == ["100%"]
    assert find(name__folded__startswith="KUYU_") == ["kuyu_1"]
    assert find(name__folded__contains="\\") == ["a\\b"]
    assert find(name__folded__contains="İ'N") == ["Ali'nin"]


def test_python_and_sql_agree():
    text = "".join(map(chr, [*range(1, 0x700), *range(0x1E00, 0x2200)])) + "🌱"
    Project.objects.create(name="any")

    assert Project.objects.values_list(Folded(Value(text)), flat=True).get() == fold(text)
