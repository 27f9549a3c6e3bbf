"""A lane is a queue of some devices' packets. It runs one chain at a time, which takes all that waits in it.

Each device belongs to one lane for live packets, and to one for its backlog: large uploads, imports and recomputes. So
a packet that should stop a pump waits for nobody else's upload. Backlog lanes are numbered after the others, and
only half of them run at once, which leaves a worker process for live packets.

A live chain also takes what waits in the other live lanes. A batch of one packet costs as much as 70 more packets in
it, so in a rush one lane leads, and the others rest while it keeps up. No live lane takes a packet whose slot is
locked. Those go to `WAITING_LANE`, which queues for the lock and so holds up no other device.

Much of a batch's work is done once for each device in it. So when more packets wait than fit, they are taken device by
device, beginning with the device that has waited longest.

PostgreSQL enforces one chain a lane, and one a device. The keys in Redis only spare the workers needless wake-up calls.
"""

from collections.abc import Collection, Iterable
from datetime import timedelta
from itertools import compress, islice
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import locks, redis_link, sql
from apps.pipeline import chain

STALL_TIMEOUT = timedelta(seconds=5)  # how long a chain may show no progress before the sweep starts it again
FLAG_SECONDS = 30
WAITING_LANE = -1
LEADER = "qapu:lane:leader"
RUSH_PACKETS = 20  # A live lane that takes this many leads.
LONGEST_WAIT = timedelta(seconds=1)  # If its batch takes longer, or a packet waits longer, the others wake again.
# The first key is the leader's. The arguments are the number of live lanes, and the lane of each further key.
_SET_FLAGS = f"""local leader, raised = redis.call('GET', KEYS[1]), {{}}
for i = 2, #KEYS do
    local lane = tonumber(ARGV[i])
    local rests = leader and ARGV[i] ~= leader and lane >= 0 and lane < tonumber(ARGV[1])
    raised[i - 1] = not rests and redis.call('SET', KEYS[i], 1, 'NX', 'EX', {FLAG_SECONDS}) and 1 or 0
end return raised"""
_END_LEAD = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])"

MAX_LIVE_PER_DEVICE = 100  # packets in one live batch
LIVE_BATCHES_AHEAD = 4  # how far a live lane that is behind looks for more packets of the same devices

# A device whose earlier packets are still in a chain is passed over.
WAITING = """
    batch_id IS NULL AND slot = ANY(%(slots)s::int2[]) AND device_id NOT IN (
        SELECT device_id FROM pipeline_checkpoints WHERE slot = ANY(%(slots)s::int2[])
        AND batch_id = ANY(ARRAY(SELECT id FROM pipeline_batches WHERE state = 'running'))
    )
"""
# BETWEEN leaves the planner only the device's index for this order. With `=` it may walk through all waiting packets.
OWN_UPLOADS = """
    SELECT raw_id, device_id FROM pipeline_checkpoints WHERE device_id BETWEEN d.device_id AND d.device_id
    AND batch_id IS NULL AND backlog AND NOT recompute AND NOT imported ORDER BY device_id, raw_id
"""
# The rules need a device's packets in order, so a live packet takes its own device's uploads along, a part at a time.
# If more live packets wait than the lane looks at, it takes no upload that came after those, which might overtake one.
LIVE = f"""
    WITH live AS (
        SELECT raw_id, device_id FROM pipeline_checkpoints WHERE NOT backlog AND {WAITING}
        ORDER BY backlog, recompute, imported, raw_id LIMIT {LIVE_BATCHES_AHEAD} * %(limit)s::int4
    ), last_seen AS (
        SELECT max(raw_id) FROM live HAVING count(*) = {LIVE_BATCHES_AHEAD} * %(limit)s::int4
    ), uploaded AS (
        SELECT own.* FROM (SELECT DISTINCT device_id FROM live) d,
        LATERAL ({OWN_UPLOADS} LIMIT {MAX_LIVE_PER_DEVICE}) own
        WHERE own.raw_id <= coalesce((TABLE last_seen), own.raw_id)
    )
    SELECT raw_id FROM (
        SELECT raw_id, row_number() OVER (own ORDER BY raw_id) AS place, min(raw_id) OVER own AS oldest,
            count(*) FILTER (WHERE is_uploaded) OVER own AS uploads
        FROM (SELECT *, false AS is_uploaded FROM live UNION ALL SELECT *, true FROM uploaded) both_kinds
        WINDOW own AS (PARTITION BY device_id)
    ) ranked
    WHERE place <= {MAX_LIVE_PER_DEVICE} ORDER BY uploads, oldest, raw_id LIMIT %(limit)s
"""
# A device costs about as much as a packet, so a batch of uploads may have twice the limit of the two together.
# Imports and recomputes go last. They fit in only if the oldest packets include every upload.
BACKLOG = f"""
    WITH oldest AS (
        SELECT raw_id, device_id, recompute OR imported AS goes_last FROM pipeline_checkpoints
        WHERE backlog AND {WAITING}
        AND device_id NOT IN (SELECT device_id FROM pipeline_checkpoints WHERE batch_id IS NULL AND NOT backlog)
        ORDER BY backlog, recompute, imported, raw_id LIMIT %(limit)s
    ), uploaders AS (
        SELECT device_id, row_number() OVER (ORDER BY min(raw_id)) AS devices FROM oldest WHERE NOT goes_last
        GROUP BY device_id ORDER BY devices
    ), uploaded AS (
        SELECT own.raw_id, d.devices, row_number() OVER () AS packets
        FROM uploaders d, LATERAL ({OWN_UPLOADS} LIMIT %(limit)s) own LIMIT 2 * %(limit)s::int4
    )
    SELECT raw_id FROM uploaded WHERE devices + packets <= 2 * %(limit)s::int4
    UNION ALL SELECT raw_id FROM oldest WHERE goes_last
"""
# With `batch_id IS NULL`, the planner may read the whole index of waiting packets once for each packet that it takes.
TAKE = """
    UPDATE pipeline_checkpoints SET batch_id = %(batch)s
    WHERE raw_id = ANY(ARRAY({packets})) AND coalesce(batch_id, %(batch)s) = %(batch)s
"""
LATE = "SELECT 1 FROM pipeline_checkpoints WHERE batch_id IS NULL AND NOT backlog AND create_time < %s LIMIT 1"
OPEN = """
    INSERT INTO pipeline_batches (id, lane, state, stage, turn, stage_errors, error_total, process_ms, due_time)
    VALUES (%s, %s, 'running', 0, 0, 0, 0, '{}', %s) ON CONFLICT DO NOTHING
"""


def _flag(lane: int) -> str:
    return f"qapu:lane:{lane}"


def live_lanes() -> range:
    return range(settings.QAPU_LANES)


def _lanes_of(device_ids: Iterable[str], *, backlog: bool) -> set[int]:
    first = settings.QAPU_LANES if backlog else 0
    return {first + locks.slot_of(device_id) % settings.QAPU_LANES for device_id in device_ids}


def _slots_of(lane: int, locked: Collection[int] = ()) -> list[int]:
    if lane == WAITING_LANE:
        return sorted(locked)
    return [slot for slot in range(lane % settings.QAPU_LANES, locks.SLOTS, settings.QAPU_LANES) if slot not in locked]


def _locked_slots(lane: int) -> set[int]:
    """A backlog waits for its locks like any other work."""
    return locks.locked_slots() if lane < settings.QAPU_LANES else set()


def wake_for(device_ids: Iterable[str], *, backlog: bool = False) -> None:
    wake(*_lanes_of(device_ids, backlog=backlog))


def wake_after_batch(device_ids: Collection[str]) -> None:
    """These devices' batch has ended outside its lane, and their later packets may have been waiting for it."""
    lanes = _lanes_of(device_ids, backlog=False) | _lanes_of(device_ids, backlog=True)
    wake(*filter(_has_work, sorted(lanes)))


def _next_packets(lane: int) -> str:
    return LIVE if lane < settings.QAPU_LANES else BACKLOG


def _has_work(lane: int, locked: Collection[int] = ()) -> bool:
    slots = _slots_of(lane, locked)
    return bool(slots and sql.fetch(_next_packets(lane), {"slots": slots, "limit": 1}))


def wake(*lanes: int) -> None:
    """Start a chain for each lane, unless one is under way or the lane rests."""
    if not lanes:
        return
    raised = redis_link.run_script(_SET_FLAGS, [LEADER, *map(_flag, lanes)], [settings.QAPU_LANES, *lanes])
    for lane in compress(lanes, raised or []):
        chain.launch(uuid4(), lane=lane)


def release(lane: int) -> None:
    """The lane has no chain now. Start the next if packets wait; any that come later wake it themselves."""
    _clear_flag(lane)
    locked = _locked_slots(lane)
    if has_work := _has_work(lane, locked):
        wake(lane)
    if lane == WAITING_LANE or (lane in live_lanes() and not has_work):
        _end_lead(lane)
        _wake_others(lane, locked)


def _share_rush(lane: int, taken: int, locked: Collection[int]) -> None:
    """A live lane has filled a batch. If it cannot keep up, the others join it."""
    if _has_work(WAITING_LANE, locked):
        wake(WAITING_LANE)
    if taken == settings.QAPU_BATCH_SIZE and sql.fetch(LATE, [timezone.now() - LONGEST_WAIT]):
        _end_lead(lane)
        _wake_others(lane, locked)
    elif taken >= RUSH_PACKETS:
        redis_link.attempt(lambda redis: redis.set(LEADER, lane, px=LONGEST_WAIT))
    else:
        _end_lead(lane)


def _end_lead(lane: int) -> None:
    redis_link.run_script(_END_LEAD, [LEADER], [lane])


def _wake_others(lane: int, locked: Collection[int]) -> None:
    """Packets may have come to the other live lanes while they rested, or have been left for a lock."""
    wake(*(other for other in (WAITING_LANE, *live_lanes()) if other != lane and _has_work(other, locked)))


def start_next(lane: int, device_ids: Collection[str]) -> None:
    """A batch has left its lane. Wake that lane, the same devices' other lanes, and any backlog whose turn it is."""
    count = settings.QAPU_LANES
    if lane < count:
        release(lane)
        wake(*filter(_has_work, sorted(_lanes_of(device_ids, backlog=True))))
        return
    _clear_flag(lane)
    wake(*filter(_has_work, [lane - count]))
    busy = _busy_lanes()
    in_turn = (count + (lane + step) % count for step in range(1, count + 1))
    wake(*islice((each for each in in_turn if each not in busy and _has_work(each)), _free_backlog_lanes(busy)))


def _clear_flag(lane: int) -> None:
    redis_link.attempt(lambda redis: redis.delete(_flag(lane)))


def _busy_lanes() -> set[int]:
    return {lane for (lane,) in sql.fetch("SELECT lane FROM pipeline_batches WHERE lane IS NOT NULL")}


def _free_backlog_lanes(busy: set[int]) -> int:
    running = sum(lane >= settings.QAPU_LANES for lane in busy)
    return max(max(settings.QAPU_LANES // 2, 1) - running, 0)


def release_idle() -> None:
    """Make up for wake-up calls that were lost."""
    for lane in sorted(set(range(WAITING_LANE, 2 * settings.QAPU_LANES)) - _busy_lanes()):
        _clear_flag(lane)
        if _has_work(lane):
            wake(lane)


def fill(batch_id: UUID, lane: int) -> bool:
    """Open a batch with what waits in the lane. False if nothing does, or it is not the lane's turn."""
    is_live = lane in live_lanes()
    with transaction.atomic():
        if not sql.execute(OPEN, [batch_id, lane, timezone.now() + STALL_TIMEOUT]):
            return False
        locks.hold(locks.Lock.LANES)  # Several lanes can take a device.
        has_turn = lane < settings.QAPU_LANES or _free_backlog_lanes(_busy_lanes() - {lane})
        locked = _locked_slots(lane)
        slots = sorted(set(range(locks.SLOTS)) - locked) if is_live else _slots_of(lane, locked)
        parameters = {"batch": batch_id, "slots": slots, "limit": settings.QAPU_BATCH_SIZE}
        taken = sql.execute(TAKE.format(packets=_next_packets(lane)), parameters) if has_turn else 0
        if not taken:
            transaction.set_rollback(True)
    if not has_turn:  # A backlog's batch that ends will wake it.
        _clear_flag(lane)
    elif not taken:
        release(lane)
    elif is_live:
        _share_rush(lane, taken, locked)
    return bool(taken)
