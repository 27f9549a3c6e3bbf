"""Reads the admin's pages, and submits its forms with the values that they show."""

import re
from html import unescape
from html.parser import HTMLParser


class _Inputs(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.select = {}, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "select":
            self.select = attrs.get("name")
            self.values[self.select] = []
        elif tag == "option" and "selected" in attrs:
            self.values[self.select].append(attrs["value"])
        elif tag == "input" and "name" in attrs and attrs.get("type") != "submit":
            if attrs.get("type") != "checkbox":
                self.values[attrs["name"]] = attrs.get("value") or ""
            elif "checked" in attrs:
                self.values.setdefault(attrs["name"], []).append(attrs.get("value", "on"))


def text_of(client, path="/admin/"):
    response = client.get(path)
    assert response.status_code == 200
    return " ".join(unescape(re.sub("<[^>]+>", " ", response.text)).split())


def submit(client, path, **values):
    response = client.post(path, values)
    assert response.status_code == 302, response.context and response.context.get("errors")


def values_of(response):
    """What the page's forms would post as they are."""
    inputs = _Inputs()
    inputs.feed(response.text)
    return inputs.values


def edit(client, path, **changes):
    """An empty list unticks a box or empties a choice."""
    submit(client, path, **values_of(client.get(path)) | changes)
