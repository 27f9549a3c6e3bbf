"""The admin in a real Chromium, which can resolve no name and so reach nothing but Qapu."""

import re
from contextlib import contextmanager

from playwright.sync_api import Error, expect, sync_playwright

from qapu_project.launcher import programs
from tests.support import phone
from tests.support.live import PASSWORD, program

CHROMIUM = programs.Software(
    "Chromium",
    ("chromium", "chromium-browser", "google-chrome"),
    120,
    "usr/bin",
    "chromium",
    "chromium",
    lambda _: programs.apt_install("chromium"),
    needs_root=True,
)
OPTIONS = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

TIMEOUT_MS = 120_000  # On busy cores, a page can take longer than Playwright's usual limits.

expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def chromium():
    executable = program(CHROMIUM)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=OPTIONS) as opened,
    ):
        yield opened


@contextmanager
def logged_in(url, language="en"):
    """The block fails if a page had a script error, or asked for anything that it did not get."""
    problems = []
    with chromium() as browser:
        page = browser.new_page(base_url=url, locale=language)
        page.context.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: problems.append((page.url, str(error))))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or problems.append(request.url))
        page.on("response", lambda response: response.status < 400 or problems.append((response.url, response.status)))
        page.goto("/admin/")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{url}/admin/")
        yield page
    assert [problem for problem in problems if "favicon" not in str(problem)] == []


def open_every_page(url):
    """Follows links from the front page, in Turkish on a phone, to one page of each kind. Returns their number."""
    waiting, seen, hidden = ["/admin/"], set(), []
    with logged_in(url, "tr") as page:
        page.set_viewport_size(phone.SCREEN)
        for path in waiting:
            try:
                page.goto(path)
            except Error as error:
                if "Download is starting" in error.message:
                    continue
                raise
            hidden += [f"{path}: {element}" for element in phone.overflow_in(page)]
            for link in page.eval_on_selector_all("a[href^='/admin/']", "all => all.map(a => a.getAttribute('href'))"):
                kind = re.sub(r"^(/admin/\w+/\w+/)[^/]+/(?=\w)", r"\1*/", link.partition("?")[0])
                if kind not in seen and not re.search(r"(logout|history|delete|export\.\w+)/?$|^/admin/\w+/$", kind):
                    seen.add(kind)
                    waiting.append(link)
    assert not hidden, "\n".join(hidden)
    return len(seen)
