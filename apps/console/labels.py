from django.utils.text import capfirst
from django.utils.translation import gettext


def of_stage(name: str) -> str:
    return str(capfirst(gettext(name).replace("_", " ")))
