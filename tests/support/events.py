"""Reads server-sent events from a real server, as an app does."""

import json
import time
from contextlib import contextmanager

import httpx


def parse(block):
    """An event's name and data, or None for a block without data, such as a comment."""
    fields = dict(line.split(": ", 1) for line in block.splitlines() if line)
    return (fields["event"], json.loads(fields["data"])) if "data" in fields else None


class Stream:
    def __init__(self, response):
        self.response, self.seen = response, []
        self._chunks, self._unread = response.iter_bytes(), b""

    def block(self):
        """The text up to the next empty line, or None once the stream has ended."""
        while b"\n\n" not in self._unread:
            if (chunk := next(self._chunks, None)) is None:
                return None
            self._unread += chunk
        block, self._unread = self._unread.split(b"\n\n", 1)
        return block.decode()

    def _read(self, seconds=90):
        deadline = time.monotonic() + seconds
        while (block := self.block()) is not None:
            assert time.monotonic() < deadline, f"waited in vain, and saw {self.seen}"
            if event := parse(block):
                self.seen.append(event)
                yield event

    def next(self, name, matches=lambda data: True):
        """Read on to the next such event, and return its data."""
        for found, data in self._read():
            if found == name and matches(data):
                return data
        raise AssertionError(f"The stream ended without that event, after {self.seen}.")

    def rest(self):
        """Wait for the stream to end, and return the events that came first."""
        return list(self._read())


@contextmanager
def listening(url, headers=None, verify=True, **query):
    """`url` is the server's. Whatever is committed within the block reaches the stream."""
    options = {"headers": headers, "params": query, "timeout": 90, "verify": verify, "trust_env": False}
    with httpx.stream("GET", f"{url}/v1/stream", **options) as response:
        assert response.status_code == 200, response.read()
        stream = Stream(response)
        stream.opening = stream.block()
        yield stream
