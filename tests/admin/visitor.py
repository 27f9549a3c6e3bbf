"""Goes through the admin as a person would, by what its pages offer. Whatever it changes is rolled back."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

from bs4 import BeautifulSoup
from django.db import transaction
from django.urls import Resolver404, resolve

LEAVES = ("/admin/logout/", "/admin/i18n/")
ROWS_OF_A_KIND = 3


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def kind_of(url):
    """Two addresses are of one kind if they differ only in their row, or in their list's filters."""
    parts = urlsplit(url)
    try:
        match = resolve(parts.path)
    except Resolver404:
        return url
    if match.url_name == "autocomplete":
        return url
    return match.view_name, match.kwargs.get("name"), match.kwargs.get("app_label"), "_popup" in parse_qs(parts.query)


def values_in(form):
    values = {}
    for field in form.select("input[name]:not([type=submit], [type=file]), textarea[name]"):
        if field.get("type") not in ("checkbox", "radio") or field.has_attr("checked"):
            default = "on" if field.get("type") == "checkbox" else field.text.strip()
            values.setdefault(field["name"], []).append(field.get("value", default))
    for select in form.select("select[name]"):
        chosen = select.select("option[selected]") or ([] if select.has_attr("multiple") else select("option")[:1])
        values[select["name"]] = [option.get("value", "") for option in chosen]
    return {name: value for name, value in values.items() if "__prefix__" not in name}


def links_in(page):
    """Autocomplete boxes and the parts that refresh themselves ask for addresses too."""
    for tag in page.select("a[href], [hx-get]"):
        yield tag.get("href") or tag.get("hx-get")
    for box in page.select("select.admin-autocomplete"):
        query = {name: box[f"data-{name.replace('_', '-')}"] for name in ("app_label", "model_name", "field_name")}
        yield f"{box['data-ajax--url']}?{urlencode(query)}"


def queries_in(page, url):
    """Each form that only asks for something, such as a report, with each of its named buttons."""
    for form in page.select("form[method=get]"):
        for button in form.select("button[name]"):
            yield button["name"], f"{urlsplit(url).path}?{urlencode(values_in(form) | {button['name']: ''}, True)}"


def submissions_in(page, url):
    """Each form with each of its buttons, and each action of a list with its first row."""
    for form in page("form"):
        target, values = urljoin(url, form.get("action", "")), values_in(form)
        if form.get("method", "get").lower() != "post" or urlsplit(target).path.startswith(LEAVES):
            continue
        if form.get("id") == "changelist-form":
            for row in form.select("input[name=_selected_action]")[:1]:
                for action in page.select("select[name=action] option:not([value=''])"):
                    yield target, {"action": action["value"], "_selected_action": row["value"], "index": 0}
        else:
            for button in [*form.select("button:not([type=button])"), *page.select(f"button[form='{form.get('id')}']")]:
                if button.get("name") not in ("_continue", "_addanother"):
                    yield target, values | {button.get("name") or "submit": button.get("value", "")}


class Visitor:
    def __init__(self, client):
        self.client, self.opened, self.seen = client, {}, set()
        self.waiting = [("/admin/", "the login")]

    def walk(self):
        """Yields each request's description, its response, and its page if it is HTML."""
        for url, source in self.waiting:
            response = self.client.get(url, follow=True)
            yield from self._read(f"{url}, offered by {source}", response, depth=2)

    def _read(self, description, response, depth):
        url = f"{response.request['PATH_INFO']}?{response.request['QUERY_STRING']}"
        is_html = "html" in response.get("Content-Type", "") and not response.streaming
        page = BeautifulSoup(re.sub(r"(?s)<svg.*?</svg>", "", response.text), "html.parser") if is_html else None
        yield description, response, page
        if not page:
            return
        if response.request["REQUEST_METHOD"] == "GET":
            for link in (urljoin(url, link).partition("#")[0] for link in links_in(page)):
                if link.startswith("/admin/") and not link.startswith(LEAVES) and self._is_worth_opening(link):
                    self.waiting.append((link, url))
            for button, link in queries_in(page, url):
                if self._is_new((kind_of(link), button)):
                    self.waiting.append((link, url))
        for target, values in submissions_in(page, url) if depth else ():
            buttons = sorted(values.keys() & {"yes", "post", "index"}) or list(values)[-1:]
            if self._is_new((kind_of(target), str(values.get("action")).strip("[']"), *buttons)):
                with undone():
                    answer = self.client.post(target, values)
                    if answer.status_code == 302:
                        yield f"POST {target} {buttons}", answer, None
                    else:
                        yield from self._read(f"POST {target} {values.get('action')} {buttons}", answer, depth - 1)

    def _is_worth_opening(self, link):
        """What a row's page offers depends on the row's state, so a few rows of each kind are opened."""
        path = urlsplit(link).path
        paths = self.opened.setdefault(kind_of(link), set())
        if path in paths or len(paths) >= (ROWS_OF_A_KIND if path.endswith("/change/") else 1):
            return False
        paths.add(path)
        return True

    def _is_new(self, kind):
        is_new = kind not in self.seen
        self.seen.add(kind)
        return is_new
