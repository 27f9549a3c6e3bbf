"""The routes that read history are there both for a device and for a site. This finds the one that a path names."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from django.conf import settings

from apps.api import base
from apps.api.lookups import find_device, find_site
from apps.devices import access
from apps.telemetry import history, notices


@dataclass(frozen=True)
class Subject:
    name: str
    zone: ZoneInfo
    spans: list[history.Span]  # the time that the caller may see
    explain_hidden: Callable[[datetime | None], list[notices.Notice]]  # says what is left out of a range from then on


class SubjectView(base.View):
    is_heavy = True

    def find_subject(self) -> Subject:
        if "device_id" in self.kwargs:
            device = find_device(self.request, self.kwargs["device_id"])
            since = access.since(self.user, device)
            spans = history.of_device(device, since)
            return Subject(device.pk, device.zone, spans, partial(notices.of_device, device, since))
        site = find_site(self.request, self.kwargs["site_id"])
        spans = history.of_site(site)
        zone = spans[-1].zone if spans else ZoneInfo(settings.QAPU_TIME_ZONE)
        return Subject(f"site-{site.pk}", zone, spans, partial(notices.of_site, site))
