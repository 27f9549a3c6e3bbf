from collections import defaultdict

import pytest
from knox.models import AuthToken

from apps.live import journal, news
from apps.live.listeners import Listener
from apps.live.models import Change
from tests.support.events import parse


def take_changes():
    """A test's own transaction never commits, so its changes are read without regard to the journal's positions."""
    changes = defaultdict(set)
    for subject, keys in Change.objects.values_list("subject", "keys"):
        changes[subject].update(keys)
    Change.objects.all().delete()
    return changes


@pytest.fixture
def uncommitted_journal(monkeypatch):
    monkeypatch.setattr(journal, "read", lambda position: (position, take_changes()))


class Streams:
    """Listeners without a server."""

    def __init__(self):
        self.events = {}

    def open(self, person, device=None, language="en"):
        """Return the list to which `deliver` adds this stream's events."""
        self.deliver()
        token = AuthToken.objects.create(person.user)[0]
        listener = Listener(person.user.pk, token.digest, language, device and device.id, limit=1)
        return self.events.setdefault(listener, [])

    def deliver(self):
        for events in self.events.values():
            events.clear()
        for event, listeners in news.gather(take_changes(), self.events):
            for listener in listeners:
                self.events[listener].append(parse(event.decode()))


@pytest.fixture
def streams(qapu):
    return Streams()
