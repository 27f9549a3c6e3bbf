"""Detects a pump's starts in its packets. Some rules ignore the starting time, and durations restart with each run."""

from datetime import datetime

import msgspec

from apps.telemetry.motor import Motor


class Starts(msgspec.Struct, omit_defaults=True, gc=False):
    was_running: bool = False
    commanded: datetime | None = None  # when Qapu sent a start that no packet has shown yet
    stamp: datetime | None = None  # the time stamp of the last start's first packet
    received: datetime | None = None  # when that packet arrived

    def observe(self, motor: Motor, stamp: datetime, received: datetime) -> bool:
        """Whether this packet is the first of a run."""
        is_commanded = self.commanded is not None and received >= self.commanded and motor.is_running is not False
        is_start = is_commanded or bool(motor.is_running and not self.was_running)
        if is_start:
            self.commanded, self.stamp, self.received = None, stamp, received
        if motor.has_state:
            self.was_running = bool(motor.is_running)
        return is_start

    def allowance_left(self, motor: Motor, stamp: datetime, received: datetime, start_sec: int) -> float:
        """How many seconds of the pump's starting time are left."""
        if self.commanded and received >= self.commanded:  # the contactor is closing
            elapsed = received - self.commanded
        elif not self.stamp or not self.received or motor.is_running is False:
            return 0
        elif stamp == self.stamp:  # a clock that has stopped must not make it last for ever
            elapsed = received - self.received
        else:
            elapsed = stamp - self.stamp
        return max(start_sec - abs(elapsed.total_seconds()), 0)
