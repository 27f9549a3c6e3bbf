"""Finds what a phone's narrow screen would hide, in pages that a test has already fetched."""

import mimetypes
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.staticfiles import finders

SCREEN = {"width": 390, "height": 844}
# A field scrolls its own text, and a box of one pixel is there only for screen readers.
# A late font breaks the lines anew, and Unfold's scroll boxes take the new height some frames after that.
FIND_OVERFLOW = """async () => {
    const hidesSomething = each => {
        if (each.clientWidth <= 1 || !each.checkVisibility({visibilityProperty: true})) return false;
        const style = getComputedStyle(each), isWider = each.scrollWidth > each.clientWidth + 1;
        if (style.overflowY == "hidden" && each.scrollHeight > each.clientHeight + 4) return true;
        return isWider && (each.tagName == "HTML" || style.overflowX != "visible");
    };
    const describe = each => `${each.cloneNode().outerHTML.slice(0, 100)} ${JSON.stringify(each.innerText)}`;
    const all = () => [...document.querySelectorAll("html, body *:not(input, textarea, select, svg *)")];
    await document.fonts.ready;
    for (let frame = 0; frame < 30 && all().some(hidesSomething); frame++) await new Promise(requestAnimationFrame);
    return all().filter(hidesSomething).map(each => describe(each).slice(0, 160));
}"""


def overflow_in(page):
    """The elements that scroll sideways, or cut off what is in them, once the page has settled."""
    return page.evaluate(FIND_OVERFLOW)


@contextmanager
def serving(pages):
    """Serves each page's HTML at its number in the list, and the static files beside them."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlsplit(self.path).path
            if path[1:].isdigit():
                self.answer(pages[int(path[1:])].encode(), "text/html; charset=utf-8")
            elif path.startswith(settings.STATIC_URL) and (
                file := finders.find(path.removeprefix(settings.STATIC_URL))
            ):
                self.answer(Path(file).read_bytes(), mimetypes.guess_type(file)[0])
            else:
                self.send_error(404)

        def answer(self, body, content_type):
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Cache-Control", "max-age=3600")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
