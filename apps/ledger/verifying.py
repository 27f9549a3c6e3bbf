"""Checks a chain against its signed head, and the stored values against the chain."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, islice, pairwise
from zoneinfo import ZoneInfo

import msgspec
from django.utils.translation import gettext as _

from apps.blocks.content import Damaged
from apps.core import sql
from apps.devices.models import Device
from apps.ledger import entries, hashing, heads, pending
from apps.ledger.appending import day_number
from apps.ledger.entries import Link
from apps.ledger.heads import Head
from apps.telemetry import amounts, catalogue, days, history, recutting, shares, statistics, store
from apps.telemetry.models import DayWindow
from apps.telemetry.periods import DAY, Period

DAYS_PER_READ = 30
TIME_PER_READ = timedelta(days=30)
Unfinished = Callable[[str], Collection[int]]  # a device's streams that are still on their way to the ledger


class Broken(Exception):
    """`{entry}` in the message is the sequence of the entry at fault, and `facts` fill its other fields."""

    def __init__(self, message: str, sequence: int | None = None, **facts: object) -> None:
        super().__init__(message.format(entry=sequence, **facts))
        self.sequence = sequence


@dataclass(frozen=True)
class Verification:
    entries: int
    hash: str
    problem: str | None = None
    broken_at: int | None = None

    @property
    def valid(self) -> bool:
        return not self.problem


def verify(device_id: str, unfinished: Unfinished, seen: tuple[int, str] | None = None) -> Verification:
    """`seen` is a sequence and hash from an earlier check. It detects a rollback to an older signed head."""
    with sql.snapshot():
        head = heads.load([device_id]).get(device_id) or Head(device_id)
        streams: dict[int, Link] = {}
        day_links: dict[int, Link] = {}
        revised: set[int] = set()
        try:
            for link in chain(walk(head, head.start_sequence + 1), _waiting_links(head)):
                if link.kind == hashing.DAY and link.subject in day_links:
                    revised.add(link.subject)
                set_newest(link, day_links if link.kind == hashing.DAY else streams)
                link.replaced = None
                if seen and link.sequence == seen[0] and link.hash.hex() != seen[1]:
                    raise Broken(_("Entry {entry} is not the one that was seen before."), link.sequence)
            if seen and head.sequence < seen[0]:
                message = _("The chain had {count} entries when it was seen before.")
                raise Broken(message, head.sequence + 1, count=seen[0])
            for _sample in checked_values(device_id, streams, head.kept_since, history.END, unfinished):
                pass
            _check_days(head, day_links, revised, is_settled=not unfinished(device_id))
        except Broken as broken:
            return Verification(head.sequence, head.hash.hex(), str(broken), broken.sequence)
        except Damaged as damaged:
            return Verification(head.sequence, head.hash.hex(), damaged.error.message)
    return Verification(head.sequence, head.hash.hex())


def _waiting_links(head: Head) -> Iterator[Link]:
    """Records that wait to be appended vouch for their values too, as each is sealed."""
    for sequence, record in enumerate(pending.of_device(head.device_id), head.sequence + 1):
        yield Link(sequence, record.kind, record.subject, record.time, record.digest, b"", record.replaced)


def set_newest(link: Link, newest: dict[int, Link]) -> None:
    """Make an entry its subject's newest. What a correction says that it replaced must be what was there."""
    if link.kind == hashing.CORRECTION and (before := newest.get(link.subject)):
        try:
            replaced = msgspec.msgpack.decode(link.replaced or b"", type=dict[str, float])
            matches = hashing.digest(replaced) == before.digest
        except ValueError:
            matches = False
        if not matches:
            raise Broken(_("Entry {entry} replaced values that were not those recorded."), link.sequence)
    newest[link.subject] = link


def hash_before(head: Head, sequence: int) -> bytes:
    if sequence == head.start_sequence + 1:
        return head.start_hash
    return entries.hash_of(head.device_id, sequence - 1)


def walk(head: Head, first: int, since: datetime = hashing.EPOCH) -> Iterator[Link]:
    """The entries from `first` on. They can be trusted only once the walk has reached the head without `Broken`.

    A break from before `since` is ignored.
    """
    if (head.sequence or head.key) and not head.is_ours(heads.keyring()):
        raise Broken(_("The chain's head does not bear the signature of a trusted key."))
    previous, expected = hash_before(head, first), first
    for link in entries.from_sequence(head.device_id, first):
        if link.sequence != expected:
            raise Broken(_("Entry {entry} is missing or doubled."), min(link.sequence, expected))
        if expected > head.sequence:
            raise Broken(_("Entry {entry} lies past the signed head."), expected)
        if link.hash != hashing.link(previous, leaf_of(head.device_id, link)):
            raise Broken(_("Entry {entry} was changed."), expected)
        if link.kind == hashing.BREAK and link.device_time >= since:
            raise Broken(_("Entry {entry} records that the head before it was not signed by us."), expected)
        previous, expected = link.hash, expected + 1
        yield link
    if expected <= head.sequence:
        raise Broken(_("The tail is cut: entries {entry} to {last} are missing."), expected, last=head.sequence)
    if previous != head.hash:
        raise Broken(_("The chain was rebuilt: it does not end at its signed head."), head.sequence)


def leaf_of(device_id: str, link: Link) -> bytes:
    return hashing.leaf(device_id, link.kind, link.subject, link.device_time, link.digest)


def checked_values(
    device_id: str, newest: Mapping[int, Link], start: datetime, end: datetime, unfinished: Unfinished
) -> Iterator[store.Sample]:
    """A range's stored values, each compared with its stream's `newest` entry."""
    waiting = {subject: link for subject, link in newest.items() if start <= link.device_time < end}
    cuts = [start]
    for time in sorted(link.device_time for link in waiting.values()):
        if time - cuts[-1] > TIME_PER_READ:
            cuts.append(time)
    excused = unfinished(device_id)
    for since, until in pairwise([*cuts, end]):
        samples, forged = _read_streams((device_id, since, until), excused)
        for stream_id, sample in samples.items():
            if link := waiting.pop(stream_id, None):
                matches = (link.device_time, link.digest) == (sample.time, hashing.digest(sample.values))
                if not matches or stream_id in forged:
                    message = _("The stored values of stream {stream} do not match their entry.")
                    raise Broken(message, link.sequence, stream=stream_id)
                yield sample
            elif stream_id not in excused:
                raise Broken(_("Stream {stream} has stored values, and no entry."), stream=stream_id)
    for link in waiting.values():
        if link.digest != hashing.digest({}):
            raise Broken(_("The stored values of stream {stream} are gone."), link.sequence, stream=link.subject)


def _read_streams(span: store.Span, excused: Collection[int]) -> tuple[dict[int, store.Sample], set[int]]:
    """Each stream's values as one sample, and the streams of which a series or a bill would see something else.

    A variable is rightly both measured and derived in the middle of a recompute, or if a device sends our own flag.
    """
    samples = store.MEASURED.read([span])
    forged = store.MEASURED.misplaced(span) | store.DERIVED.misplaced(span)
    for stream_id, derived in store.DERIVED.read([span]).items():
        sample = samples.setdefault(stream_id, store.Sample(derived.device_id, derived.time, stream_id, {}))
        doubled = (sample.values.keys() & derived.values.keys()) - {catalogue.WATER_UNKNOWN}
        if sample.time != derived.time or (doubled and stream_id not in excused):
            forged.add(stream_id)
        sample.values |= derived.values
    return samples, forged


def _check_days(head: Head, newest: dict[int, Link], revised: set[int], *, is_settled: bool) -> None:
    """Compare each stored day with its entry. A day that is open or was revised is also recomputed from its values."""
    zone = ZoneInfo(Device.objects.filter(pk=head.device_id).values_list("time_zone", flat=True).first() or "UTC")
    since = max(head.kept_since, head.days_since)
    outdated = recutting.first_outdated_day(head.device_id)
    # The readings before an amount's first may have been removed, and with them the start of its stretch.
    unshared = amounts.first_readings(head.device_id, since) if since > hashing.EPOCH else {}
    windows = DayWindow.objects.filter(device=head.device_id).order_by("start").iterator(chunk_size=DAYS_PER_READ)
    while some := list(islice(windows, DAYS_PER_READ)):
        to_recompute = [
            window.pk
            for window in some
            if is_settled
            and window.start_time >= since
            and (window.due_time or day_number(window.start) in revised)
            and Period(DAY, window.start).bounds(zone) == (window.start_time, window.end_time)  # or its zone is new
        ]
        summed = days.compute(to_recompute, {head.device_id: zone}) if to_recompute else {}
        for window in some:
            link, stored = newest.pop(day_number(window.start), None), statistics.decode(window.statistics or b"")
            if window.start_time < since:
                continue
            matches = window.due_time in (window.end_time, window.end_time + shares.LONGEST_GAP) or (
                link is not None and link.digest == hashing.day_digest(statistics.describe(stored))
            )
            if window.pk in summed:
                loose = set(catalogue.ALL) if window.start >= outdated else set()
                if since > hashing.EPOCH:
                    loose |= {name for name in shares.AMOUNTS if window.start_time <= unshared.get(name, history.END)}
                matches = matches and _agree(stored, summed[window.pk], loose)
            if not matches:
                sequence = link.sequence if link else None
                raise Broken(_("The day {day} does not match its entry."), sequence, day=window.start)
    for link in newest.values():
        if link.device_time >= since:
            raise Broken(_("The day {day} is gone."), link.sequence, day=link.subject)


def _agree(stored: statistics.Statistics, summed: statistics.Statistics, loose: Collection[str]) -> bool:
    """The `loose` variables are compared without their weights and shares."""

    def compared(day: statistics.Statistics, name: str) -> object:
        summary = day.get(name)
        return summary.readings if summary and name in loose else summary

    return all(compared(stored, name) == compared(summed, name) for name in catalogue.ALL)
