"""Whose turn a pump is running, and how a higher app ends, limits or passes on that turn and no other."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from apps.accounts.models import SYSTEM_ID
from apps.commands import pumps
from apps.commands.control import changes, state
from apps.commands.control.state import Origin, Run
from apps.commands.controller import Controller
from apps.commands.models import Pump, Reason, Source


class Turn(NamedTuple):
    id: int  # of the start that began it, or below zero if a manager did. A resume and a swap keep it.
    user_id: int | None
    field: str
    since: datetime
    ends_at: datetime | None  # the end that was asked for
    limit_at: datetime | None
    is_idle: bool  # The pump stands: a power cut has interrupted the turn, or the pump did not follow its start.


def under_way(device_ids: Collection[str]) -> dict[str, Turn]:
    """Return the turns by device. One whose stop has been requested is over."""
    return {device_id: turn for device_id, pump in pumps.read(device_ids).items() if (turn := _turn_of(pump))}


def of_users(user_ids: Collection[int]) -> dict[str, Turn]:
    rows = Pump.objects.filter(state__run__turn__user_id__in=list(user_ids))
    found = under_way(list(rows.values_list("station__device", flat=True)))
    return {device_id: turn for device_id, turn in found.items() if turn.user_id in user_ids}


def stop(device_id: str, turn_id: int, reason: Reason) -> bool:
    """Stop the pump and tell the turn's holder why, unless that turn is over. Return whether it was under way."""
    with pumps.locked_at_motor(device_id) as pump:
        if run := _run_of(pump, turn_id):
            run.limit_at, run.may_resume = timezone.now(), False
            pump.limit_reason = reason
        return run is not None


def limit(device_id: str, turn_id: int, until: datetime | None) -> bool:
    """Have the turn end by `until`, unless it is over. A later limit, or None, gives back time that was asked for."""
    with pumps.locked_at_motor(device_id) as pump:
        if run := _run_of(pump, turn_id):
            run.limit_at = until
        return run is not None


def pass_on(device_id: str, user_id: int | None, field: str, since: datetime, *, if_begun_by: datetime) -> None:
    """Make the run someone else's turn, unless a later turn has begun. If it is nobody's, it keeps its planned stop."""
    with pumps.locked_at_motor(device_id) as pump:
        run, trace_id = pump.state.run, pump.cause().trace_id
        if not run or pump.state.stop or (run.turn and run.turn.since > if_begun_by):
            return
        if not user_id:
            changes.forget_turn(pump.state, Origin(SYSTEM_ID, Source.AUTOMATION, trace_id))
        if user_id or field:  # With another id, no stop or limit that was meant for the former holder reaches it.
            run.turn = state.Turn(-abs(run.turn.id if run.turn else 0) - 1, trace_id, user_id, field, since)


def _run_of(pump: Controller, turn_id: int) -> Run | None:
    turn = pump.state.turn
    return pump.state.run if turn and turn.id == turn_id else None


def _turn_of(pump: Controller) -> Turn | None:
    run, turn = pump.state.run, pump.state.turn
    if not run or not turn:
        return None
    is_idle = bool(run.cut_at) or pump.state.was_last_off(pump.settings)
    return Turn(turn.id, turn.user_id, turn.field, turn.since, run.ends_at, run.limit_at, is_idle)
