"""Chooses the language of a reply. Django's LocaleMiddleware then sets `Content-Language` and `Vary`."""

from contextlib import suppress

from django.utils import translation
from django.utils.translation.trans_real import parse_accept_lang_header
from rest_framework.request import Request


def activate(request: Request, default: str) -> None:
    request._request.LANGUAGE_CODE = _requested_language(request) or default
    translation.activate(request.LANGUAGE_CODE)


def _requested_language(request: Request) -> str | None:
    # Django's get_language_from_request would obey the admin's cookie, and cannot say that nothing was asked for.
    for tag, weight in parse_accept_lang_header(request.headers.get("Accept-Language", "")):
        if weight > 0:
            with suppress(LookupError):
                return translation.get_supported_language_variant(tag)
    return None
