"""Lets higher apps refuse a start, or limit how long it runs. No limit ever touches a stop.

An app registers a function in its `handlers.py`: a well's quota with `for_pumps`, prepaid credit with `for_turns`, and
other people's schedules with `for_members`. All run when a start is requested, and the first two again when it is
sent. The station is locked meanwhile, so they must only read.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils.translation import gettext as _

from apps.commands.controller import Controller
from apps.commands.models import START, Command, Reason
from apps.commands.safety import Refused
from apps.core import sql
from apps.core.publishing import import_handlers

log = logging.getLogger(__name__)

PumpLimit = Callable[[Collection[str], datetime], Mapping[str, Refused]]
TurnLimit = Callable[[str, int, datetime], datetime | None]
PUMP_LIMITS: list[PumpLimit] = []
TURN_LIMITS: list[TurnLimit] = []
MEMBER_LIMITS: list[TurnLimit] = []


def for_pumps(limit: PumpLimit) -> PumpLimit:
    """`limit(device_ids, now)` returns the pumps that nobody may start, in a fixed number of queries."""
    PUMP_LIMITS.append(limit)
    return limit


def for_turns(limit: TurnLimit) -> TurnLimit:
    """`limit(device_id, user_id, now)` returns the latest end of this person's turn, if any, or raises `Refused`."""
    TURN_LIMITS.append(limit)
    return limit


def for_members(limit: TurnLimit) -> TurnLimit:
    """`limit(device_id, user_id, now)` returns when the pump is next needed for someone else, if it is."""
    MEMBER_LIMITS.append(limit)
    return limit


def check_free_until(end: datetime | None, member_id: int, pump: Controller, now: datetime) -> None:
    """Refuse a member's run that would still go on, or rest, when another's turn is due."""
    import_handlers()
    needed = min(filter(None, (limit(pump.device_id, member_id, now) for limit in MEMBER_LIMITS)), default=None)
    if needed and (not end or end > needed - pump.settings.rest):
        free_until = (needed - pump.settings.rest).astimezone(ZoneInfo(pump.settings.time_zone))
        detail = _("A member's run must end by {}.").format(f"{free_until:%Y-%m-%d %H:%M}")
        raise Refused(Reason.OTHERS_TURN, detail, free_until=free_until)


def blockers(device_ids: Collection[str], now: datetime) -> Mapping[str, list[Refused]]:
    import_handlers()
    found = defaultdict(list)
    for limit in PUMP_LIMITS if device_ids else ():
        for device_id, refusal in limit(device_ids, now).items():
            found[device_id].append(refusal)
    return found


def check(command: Command, pump: Controller, now: datetime) -> None:
    """Raise `Refused` if a limit forbids this start, and otherwise set its `latest_end`."""
    if command.command_id != START:
        return
    try:
        with transaction.atomic():
            _check_start(command, pump, now)
    except Exception as exception:
        if isinstance(exception, Refused) or sql.is_outage(exception):
            raise
        # The sender's transaction also carries other pumps' stops, which a fault in a limit must not hold up.
        log.exception("A limit failed on a start of %s", command.device_id)
        raise Refused(Reason.CHECK_FAILED) from exception


def _check_start(command: Command, pump: Controller, now: datetime) -> None:
    for refusal in blockers([pump.device_id], now)[pump.device_id]:
        raise refusal
    user_id = command.for_user_id
    run = pump.state.run_under_way(pump.settings)
    if not command.names_turn and run and run.turn:  # The start only prolongs the present turn.
        user_id = run.turn.user_id
    ends = [limit(pump.device_id, user_id, now) for limit in TURN_LIMITS] if user_id else []
    command.latest_end = min(filter(None, ends), default=None)
    if command.latest_end and command.latest_end <= now:
        raise Refused(Reason.NO_CREDIT)
