"""These read the source with Babel, so they need no GNU gettext, and they notice a text that xgettext overlooks."""

import io
import re
from pathlib import Path

import pytest
from babel.messages import extract, mofile, pofile
from django.conf import settings
from django.utils.translation.template import templatize

from apps.console import translations

PO_FILE = Path(settings.LOCALE_PATHS[0], "tr", "LC_MESSAGES", "django.po")
ADVICE = "Run ./qapu write_translations, translate the empty and fuzzy entries, and run it again."
KEYWORDS = extract.DEFAULT_KEYWORDS | {
    "gettext_lazy": None,
    "gettext_noop": None,
    "ngettext_lazy": (1, 2),
    "pgettext_lazy": ((1, "c"), 2),
}


@pytest.fixture(scope="module")
def messages():
    return [message for message in pofile.read_po(io.BytesIO(PO_FILE.read_bytes())) if message.id]


def translations_of(message):
    return tuple(message.string) if message.pluralizable else (message.string,)


def find_texts(file):
    code = file.read_text(encoding="utf-8")
    if file.suffix != ".py":
        code = templatize(code).replace("\n", " ").strip()
    if "gettext" in code or "_(" in code:
        for _line, text, _comments, context in extract.extract("python", io.BytesIO(code.encode()), KEYWORDS):
            yield context, text


def test_the_catalogue_has_exactly_the_texts_of_the_source(messages, tmp_path):
    translations.copy_sources(tmp_path)
    files = [file for suffix in ("py", "html", "txt") for file in tmp_path.rglob(f"*.{suffix}")]
    in_source = {text for file in files for text in find_texts(file)}
    in_catalogue = {(message.context, message.id) for message in messages}

    assert in_source - in_catalogue == set(), f"{ADVICE} xgettext may overlook a call inside an f-string."
    assert in_catalogue - in_source == set(), ADVICE


def test_every_text_is_translated(messages):
    unfinished = [message.id for message in messages if message.fuzzy or not all(translations_of(message))]
    assert unfinished == [], ADVICE


def test_the_compiled_catalogue_is_current(messages):
    compiled = mofile.read_mo(io.BytesIO(PO_FILE.with_suffix(".mo").read_bytes()))

    def by_text(catalogue):
        return {each.id[0] if each.pluralizable else each.id: translations_of(each) for each in catalogue if each.id}

    assert by_text(compiled) == by_text(messages), ADVICE


def test_the_admin_speaks_the_browsers_language(qapu, admin_client):
    form = {"device_id": "400000011D081B70", "ct_ratio": -1}
    page = admin_client.post("/admin/devices/device/add/", form, headers={"Accept-Language": "tr"}).text

    assert "Akım trafosu oranı 0" in page  # a validator's message
    assert "Sayaç: birikimli toplam" in page  # a choice
    assert "Kesintiden sonra devam et" in page  # a field's label
    assert "Bir değer seçin" in page  # one of Unfold's texts


@pytest.mark.parametrize(
    ("english", "unwanted"),
    [
        (r"^(?!.*\bkey).*\btoken", "anahtar"),
        (r"\b(message|messages)\b", r"\bileti(si|ler|leri)?\b"),
        (r"^(?!.*restart).*\bstart", "başlatma|^başlat$"),
        (r"queued", "sıra"),
        (r"battery", r"\bpil\b"),
        (r"\bpermit\b", "izn?i"),
        (r"^Run( the selected action)?$", "çalıştır"),
    ],
)
def test_one_thing_has_one_word(messages, english, unwanted):
    about_it = [message for message in messages if re.search(english, str(message.id), re.IGNORECASE)]
    assert about_it
    assert [each.string for each in about_it if re.search(unwanted, str(each.string).lower())] == []
