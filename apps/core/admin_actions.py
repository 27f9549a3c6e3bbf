"""The question that a list's action asks before it changes anything, and where a page's action returns to."""

from collections.abc import Callable
from typing import TypeVar

from django import forms
from django.contrib import messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _

from apps.core.admin_base import render_page

MAX_ROWS = 500  # The page posts each row's id, and Django takes at most 1,000 fields.
Row = TypeVar("Row", bound=Model)


def confirm_action(
    request: HttpRequest,
    rows: QuerySet[Row],
    title: object,
    text: object,
    describe: Callable[[Row], object] = str,
    form: forms.Form | None = None,
) -> HttpResponse | None:
    """Returns the page that asks, with a line for each row, or None once the operator has agreed.

    The page posts the ids of the rows that it showed, so "select all" cannot include a row that came in the meantime.
    """
    if "yes" in request.POST and (form is None or form.is_valid()):
        return None
    shown = list(rows[: MAX_ROWS + 1])
    if not shown:
        messages.warning(request, _("This does not apply to any of the selected rows."))
        return redirect(request.get_full_path())
    if len(shown) > MAX_ROWS:
        messages.error(request, _("Select at most {} rows at a time.").format(MAX_ROWS))
        return redirect(request.get_full_path())
    lines = [(str(row.pk), describe(row)) for row in shown]
    context = {"intro": text, "lines": lines, "form": form, "buttons": [("yes", title)]}
    return render_page(request, title, "core/confirm_action.html", changes_nothing=True, **context)


def return_url(request: HttpRequest, default: str) -> str:
    """The page that offered an action can name itself in `next`."""
    url = request.GET.get("next", "")
    return url if url.startswith("/admin/") and url_has_allowed_host_and_scheme(url, None) else default
