"""Books the water around a change again, from stored values: for a late packet, a recompute or stored history."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import fsum
from typing import NamedTuple

from apps.core import sql
from apps.pipeline import counter_rows, recipes, water
from apps.pipeline.recipe import WATER_OUTPUTS, Recipe, Values
from apps.telemetry import days, store
from apps.telemetry.catalogue import WATER_DELTA, WATER_SENT, WATER_TOTAL, WATER_UNKNOWN
from apps.telemetry.packets import first_and_last
from apps.telemetry.shares import LONGEST_GAP
from apps.telemetry.store import Sample

# A packet's water depends on the packet before it, on the flow that held then, on when that run began, and on the state
# before the run. Each of these lies at most one LONGEST_GAP further back, if a longer silence is counted as only that.
DEPTH = 4 * LONGEST_GAP
FIRST_REACH = timedelta(hours=7)
REACH_GROWTH = 8
VARIABLES = water.INPUTS | WATER_OUTPUTS
# After three stages, a stream has measured values and no derived ones. It counts once its own synthesis has run.
UNFINISHED = """
    SELECT c.stream_id FROM pipeline_batches b JOIN pipeline_checkpoints c ON c.batch_id = b.id
    WHERE b.stage = 3 AND NOT c.recompute AND c.device_id = ANY(%s)
"""


class Change(NamedTuple):
    """What a device's packets show has changed, from `first` to `last`."""

    device_id: str
    first: datetime
    last: datetime
    sends_amounts: bool

    @property
    def wait(self) -> timedelta:
        """How much further it reaches, because an amount that the device sends replaces the flow since the last."""
        return water.LONGEST_WAIT if self.sends_amounts else timedelta(0)


class Rebooked(NamedTuple):
    streams: list[Sample]  # with their water: those of the batch, and the others for which it is now different
    state: water.State | None  # if the change reaches the device's newest packet


@dataclass
class Search:
    """The streams around a change. All from `since` up to `until` have been read."""

    change: Change
    oldest: datetime  # the times of the device's first and last packets
    newest: datetime
    since: datetime
    until: datetime
    samples: dict[int, Sample] = field(default_factory=dict)
    packets: list[water.Packet] = field(default_factory=list)

    def wanted(self, reach: timedelta) -> list[tuple[datetime, datetime]]:
        """Return the time that is still to be read, and count it as read."""
        first, last, wait = self.change.first, self.change.last, self.change.wait
        needed_since = self.step_back(first - wait, DEPTH + LONGEST_GAP)
        needed_until = self.step_on(last + wait, DEPTH + LONGEST_GAP)
        spans = []
        if self.since > self.oldest and (needed_since is None or needed_since - wait <= self.since):
            earlier = min(self.since, first - 2 * wait) - reach
            spans.append((earlier, self.since))
            self.since = earlier
        if self.until <= self.newest and (needed_until is None or needed_until + wait >= self.until):
            later = max(self.until, last + 2 * wait) + reach
            spans.append((self.until, later))
            self.until = later
        return spans

    def step_back(self, time: datetime, depth: timedelta) -> datetime | None:
        return _step(time, sorted((each.time for each in self.packets if each.time < time), reverse=True), depth)

    def step_on(self, time: datetime, depth: timedelta) -> datetime | None:
        return _step(time, sorted(each.time for each in self.packets if each.time > time), depth)

    def add(self, sample: Sample, recipe: Recipe) -> None:
        self.samples[sample.stream_id] = sample
        if packet := water.read(sample.time, sample.stream_id, sample.values, recipe):
            self.packets.append(packet)


def _step(time: datetime, times: Iterable[datetime], depth: timedelta) -> datetime | None:
    """Return the first of `times` that is more than `depth` away from `time`, or None."""
    for each in times:
        depth -= min(abs(each - time), LONGEST_GAP)
        time = each
        if depth < timedelta(0):
            return time
    return None


def rebook(changes: Sequence[Change], in_batch: Sequence[Sample] = ()) -> list[Rebooked]:
    """`in_batch` are the streams whose derived values are not stored yet, with all their values but the water.

    A device's changes come in the order of their times.
    """
    if not changes:
        return []
    device_ids = list({change.device_id for change in changes})
    stored_times = first_and_last(device_ids)
    searches = []
    for change in changes:
        oldest, newest = (time or change.first for time in stored_times[change.device_id])
        searches.append(Search(change, oldest, max(newest, change.last), change.first, change.first))
    own = {sample.stream_id: sample for sample in in_batch if sample.device_id in stored_times}
    skipped = {stream_id for (stream_id,) in sql.fetch(UNFINISHED, [device_ids])} - own.keys()

    stored: dict[int, Values] = {}
    reach = FIRST_REACH
    while wanted := [(search, span) for search in searches for span in search.wanted(reach)]:
        found = store.by_stream({(search.change.device_id, *span) for search, span in wanted}, VARIABLES)
        stored |= {key: _water_in(sample.values) for key, sample in found.items()}
        by_device = defaultdict(list)
        samples = list((found | own).values())
        for sample, recipe in zip(samples, recipes.at([(each.device_id, each.time) for each in samples]), strict=True):
            by_device[sample.device_id].append((sample, recipe))
        for search, (since, until) in wanted:
            for sample, recipe in by_device[search.change.device_id]:
                if since <= sample.time < until and sample.stream_id not in skipped:
                    search.add(sample, recipe)
        reach *= REACH_GROWTH

    all_totals = counter_rows.water_totals([(each.change.device_id, each.since, each.until) for each in searches])
    horizon = days.horizon()
    rebooked = []
    done: set[int] = set()  # Two changes may reach the same streams.
    for search, totals in zip(searches, all_totals, strict=True):
        streams, state = _book_again(search, totals, stored, horizon)
        changed = [each for each in streams if each.stream_id in own or each.values != stored[each.stream_id]]
        rebooked.append(Rebooked([each for each in changed if each.stream_id not in done], state))
        done.update(each.stream_id for each in streams)
    return rebooked


def _water_in(values: Values) -> Values:
    return {name: values[name] for name in WATER_OUTPUTS if name in values}


def _book_again(
    search: Search, totals: Sequence[water.Total], stored: dict[int, Values], horizon: datetime | None
) -> Rebooked:
    change = search.change
    state = water.State()
    if horizon:
        totals = [_without_frozen(change.device_id, total, horizon + DEPTH) for total in totals]
    booked = water.book(state, search.packets, totals)
    first = change.first - change.wait
    previous = search.step_back(first, timedelta(0)) or first
    last = search.step_on(change.last + change.wait, DEPTH)

    streams = []
    for stream_id, sample in search.samples.items():
        if sample.time < previous or (last and sample.time > last):
            continue
        values = booked.get(stream_id, {})
        is_flow = WATER_TOTAL not in sample.values and WATER_SENT not in sample.values
        if horizon and sample.time < horizon + DEPTH and is_flow and (sample.time < horizon or stored.get(stream_id)):
            values = stored.get(stream_id, {})  # Retention has removed the packets before it.
        elif sample.time < first and WATER_DELTA in values:
            # Its amount cannot have changed. If it has none, its history is still waiting to be booked.
            values = stored.get(stream_id) or {WATER_UNKNOWN: 1.0}
        streams.append(Sample(sample.device_id, sample.time, stream_id, values))
    return Rebooked(streams, None if last else state)


def _without_frozen(device_id: str, total: water.Total, frozen_until: datetime) -> water.Total:
    """What the flow booked before a purge cannot be taken back, so a meter that returns books only the rest."""
    if not (total.amount and total.since and total.since < frozen_until):
        return total
    span = device_id, total.since + timedelta.resolution, min(total.time, frozen_until)
    kept = store.DERIVED.read([span], only=[WATER_DELTA]).values()
    return total._replace(amount=max(total.amount - fsum(each.values.get(WATER_DELTA, 0.0) for each in kept), 0.0))
