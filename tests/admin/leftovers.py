"""Finds what a Turkish page should not show: English words, and values in the form that a program prints."""

import re
from pathlib import Path

import django
from babel.messages import pofile
from bs4 import NavigableString
from django.conf import settings
from django.contrib.auth.models import Group
from django.utils.text import capfirst

from apps.accounts.models import User
from apps.finance.models import TariffBand
from apps.notifications.models import MessageTemplate
from apps.pipeline.models import SynthesisRule
from apps.privacy.models import Terms
from apps.telemetry.models import MessageType, Variable
from tests.support.farm import MARK

RAW = re.compile(r"\d[.,]\d{10,}|\d\d:\d\d(:[\d.]+)?(Z|\+00:00| UTC)|9999999999|\b[A-Z]\w+(Error|Exception)\b")
# These are the same in every language: the farm's names, codes, addresses, dotted names and placeholders.
NOT_PROSE = re.compile(rf"{MARK} \w+|\b[A-Z][A-Z\d_]+\b|\S*\d\S*|\S+[./@]\w\S*|{{\w+}}")
PLACEHOLDER = re.compile(r"%\(\w+\)|{\w+}|<[^>]+>")
VERBATIM = ["pre", "code", "textarea", "script", "style"]
LABELS = ["placeholder", "title", "aria-label", "data-label", "data-placeholder"]
CATALOGUES = [settings.LOCALE_PATHS[0], Path(django.__path__[0], "contrib/admin/locale")]
# People choose these texts, or devices send them, so they are shown as they are stored.
STORED = {
    User: ["username"],
    Group: ["name"],
    TariffBand: ["name"],
    Terms: ["text"],
    Variable: ["name"],
    SynthesisRule: ["expression"],
    MessageType: ["name"],
    MessageTemplate: ["title", "body"],
}


def words_in(text):
    return set(re.findall(r"[^\W\d_]{2,}", text.replace("İ", "i").lower()))


def texts_in(page):
    """Packets, envelopes and previews are shown as they are sent. An icon is a word in a font of symbols."""
    for text in page.find_all(string=True):
        is_icon = "material-symbols-outlined" in text.parent.get("class", [])
        if type(text) is NavigableString and not is_icon and not text.find_parent(VERBATIM):
            yield " ".join(text.split())
    for tag in page.find_all():
        if "material-symbols-outlined" not in tag.get("class", []):
            yield from (tag[name] for name in LABELS if tag.has_attr(name))


class Leftovers:
    """An English word is one that Qapu's or Django's English texts have, and none of their Turkish ones."""

    def __init__(self):
        english, turkish, self.seen = set(), set(), {""}
        for folder in CATALOGUES:
            with Path(folder, "tr/LC_MESSAGES/django.po").open("rb") as file:
                for message in filter(lambda each: each.id, pofile.read_po(file)):
                    english |= words_in(str(message.id))
                    turkish |= words_in(NOT_PROSE.sub(" ", PLACEHOLDER.sub(" ", str(message.string))))
        self.english = english - turkish - {"tr", "english", "istanbul"}
        self.turkish = turkish - english
        stored = {text for model, names in STORED.items() for row in model.objects.values_list(*names) for text in row}
        texts = sorted({*stored, *map(capfirst, stored)}, key=len, reverse=True)
        self.stored = re.compile("|".join(rf"(?<!\w){re.escape(text)}(?!\.?\w)" for text in texts))

    def find_in(self, page):
        """Each text is judged only on the first page that has it."""
        new = set(texts_in(page)) - self.seen
        self.seen |= new
        return sorted(text for text in new if RAW.search(text) or self._is_english(text) or self._lost_its_dot(text))

    def _is_english(self, text):
        return words_in(NOT_PROSE.sub(" ", self.stored.sub(" ", text))) & self.english

    def _lost_its_dot(self, text):
        """Django capitalises a label's i as I, where Turkish has İ."""
        first = re.match(r"I[a-zçğıöşü]+", text)
        return first and first[0].lower() in self.turkish
