"""Whether a packet is in order, whether it is recent enough to act on, and when it was made.

Times are seconds since 1970. A packet's lag is how long after its time stamp it arrived.
"""

from enum import Enum

import msgspec

LIVE_SECONDS = 15 * 60
LATE_SECONDS = 10 * 60  # on arrival, which leaves five minutes of LIVE_SECONDS for the wait in the chain
SAME_LAG_SECONDS = 60
# The least time between sightings, so that a slowly sent backlog does not look like a wrong clock.
SIGHTING_INTERVAL_SECONDS = 120
SIGHTINGS = 3  # So many separate late packets with the same lag prove that the clock is wrong.
LAGS_KEPT = 8
TRAVEL_SECONDS = 10  # a lag of up to this is the network's, and not the clock's
RESEND_SECONDS = 60  # how old a packet without a usable stamp may be: a device tries five times
ZONE_CHANGE_SECONDS = 86400


class Timing(Enum):
    LIVE = "live"
    HISTORICAL = "historical"
    OUT_OF_ORDER = "out of order"


class Clock(msgspec.Struct, gc=False):
    """What is known of one device's clock."""

    last_evaluated: float = 0.0
    offset: float = 0.0  # how far behind it has proved to be
    lag: float = 0.0  # how late on arrival its recent packets were
    sightings: int = 0  # how many packets were that late
    sighted_at: float = 0.0  # when the last of those arrived
    has_stopped: bool = False  # If it has, durations and cooldowns run on the time of receipt.
    zone_lag: float = 0.0  # the lag that a change of time zone will give stamps without an offset
    zone_changed_at: float = 0.0  # when the time zone was changed
    recent_lags: list[float] = []

    def change_zone(self, seconds_east: float, now: float) -> None:
        is_pending = now - self.zone_changed_at < ZONE_CHANGE_SECONDS
        self.zone_lag = (self.zone_lag if is_pending else self.offset) + seconds_east
        self.zone_changed_at = now

    def observe(self, time: float, received: float) -> bool:
        """Record a packet's lag. Returns whether that proves the clock to be wrong in a new way."""
        lag = received - time
        self.recent_lags = [*self.recent_lags, round(lag, 3)][-LAGS_KEPT:]
        if self._follows_zone_change(lag, received):
            self.zone_changed_at, self.last_evaluated = 0.0, min(self.last_evaluated, time)
            self.lag, self.sightings, self.sighted_at = lag, SIGHTINGS, received
        if lag <= LATE_SECONDS:
            self.offset, self.sightings, self.has_stopped = 0.0, 0, False
            return False
        has_stopped = abs(time - (self.sighted_at - self.lag)) < 0.001
        if not self.sightings or not (has_stopped or abs(lag - self.lag) <= SAME_LAG_SECONDS):
            self.lag, self.sightings, self.sighted_at, self.has_stopped = lag, 1, received, False
        elif received - self.sighted_at >= SIGHTING_INTERVAL_SECONDS:
            self.lag, self.sightings, self.sighted_at = lag, min(self.sightings + 1, SIGHTINGS), received
            self.has_stopped = has_stopped and self.sightings == SIGHTINGS
        if self.sightings < SIGHTINGS:
            return False
        is_new_error = not self.offset or not (has_stopped or abs(lag - self.offset) <= SAME_LAG_SECONDS)
        self.offset = lag
        if is_new_error:
            self.last_evaluated = min(self.last_evaluated, time)  # a clock that jumped back would be ignored for hours
            self.recent_lags = [each for each in self.recent_lags if abs(each - lag) <= SAME_LAG_SECONDS]
        return is_new_error

    def _follows_zone_change(self, lag: float, received: float) -> bool:
        is_recent = received - self.zone_changed_at < ZONE_CHANGE_SECONDS
        return is_recent and self.zone_lag > 0 and abs(lag - self.zone_lag) <= LATE_SECONDS

    def classify(self, time: float, received: float, now: float, *, is_flagged: bool) -> Timing:
        if is_flagged:  # its time is that of receipt, which must not make a good packet count as late
            return Timing.LIVE if now - time <= LIVE_SECONDS else Timing.HISTORICAL
        if time < self.last_evaluated:
            return Timing.OUT_OF_ORDER
        # A stamp from the future must not make the next packet count as late, though that may be a resent one.
        ahead = max(time - received, 0)
        self.last_evaluated = max(self.last_evaluated, time - ahead - min(ahead, RESEND_SECONDS))
        return Timing.LIVE if now - (time + self.offset) <= LIVE_SECONDS else Timing.HISTORICAL

    def made_at(self, time: float, received: float, *, is_flagged: bool) -> float:
        """When a packet was made, by Qapu's clock. If unsure it errs early, so that a stop stays due."""
        if is_flagged or self.has_stopped:
            return received - RESEND_SECONDS
        return min(time + self.seconds_behind(), received)

    def seconds_behind(self) -> float:
        """How far behind the clock is. The least lag shows that best, as the network only ever adds to it."""
        lags = sorted(self.recent_lags)
        if not lags:
            return 0
        if lags[0] < 0:  # The clock is ahead. A single such stamp is forgotten after two others.
            return min(*self.recent_lags[-SIGHTINGS:], *lags[1:2], 0)
        is_agreed = len(lags) >= SIGHTINGS and lags[SIGHTINGS - 1] - lags[0] <= TRAVEL_SECONDS
        return lags[0] if (is_agreed or self.offset) and lags[0] > TRAVEL_SECONDS else 0
