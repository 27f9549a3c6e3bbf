"""Notices a meter that has stuck in the middle of an irrigation."""

from collections.abc import Sequence
from datetime import datetime

from apps.telemetry.shares import LONGEST_GAP, Stretch

STEADY_READINGS = 3  # A meter that moves in coarse steps rests between them, and so never rises this often in a row.


def stuck_since(stretches: Sequence[Stretch]) -> datetime | None:
    """Return when a meter that had been counting steadily came to a lasting standstill, if it did."""
    counting = list(stretches)
    while counting and not counting[-1].value:
        counting.pop()
    if len(counting) < STEADY_READINGS or not all(each.value for each in counting[-STEADY_READINGS:]):
        return None
    since = counting[-1].end
    return since if stretches[-1].end - since > LONGEST_GAP else None
