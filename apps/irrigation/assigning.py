"""Lets a manager say afterwards whom an irrigation was for."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.envelope import Cause
from apps.core.publishing import publish_all
from apps.devices import access
from apps.devices.field_errors import field_error
from apps.devices.installation_dates import local_time
from apps.irrigation import causes, events, lineage, updating
from apps.irrigation.causes import Turn
from apps.irrigation.lineage import Lineage, Lineages, Range
from apps.irrigation.listing import Visible
from apps.irrigation.models import Assignment, Irrigation

MAX_SHARES = 50


def people_for(visible: Visible) -> QuerySet[User]:
    """Return those to whom it can be given: who may irrigate with the pump today, and who has a share of it already."""
    pump = _pump_of(visible.irrigation)
    newest = pump.spans[-1][0]
    holders = {spell.user_id for spell in visible.spells}
    return User.objects.filter(Q(pk__in=access.irrigators_of(newest)) | Q(pk__in=holders)).order_by("username")


def _pump_of(irrigation: Irrigation) -> Lineage:
    return Lineages([irrigation.device_id]).at(irrigation.device_id, irrigation.start_time)


def assign(visible: Visible, turns: Sequence[Turn], by: User) -> None:
    """Give the visible part of an irrigation these turns. Hold `Lock.IRRIGATIONS` from before you read it."""
    _check(visible, turns)
    irrigation = visible.irrigation
    spells = list(irrigation.spells.order_by("start_time"))
    old = [Turn(share.start, share.user_id, share.field) for share in visible.shares]
    hidden = [Turn(spell.start_time, spell.user_id, spell.field) for spell in spells if spell not in visible.spells]
    _store(irrigation, sorted([*hidden, *turns], key=lambda turn: turn.start))
    updating.update([(irrigation.device_id, irrigation.start_time, irrigation.start_time + timedelta.resolution)])
    publish_all(
        events.Assigned(
            Cause.of_device(device_id), irrigation=irrigation.pk, old=_listed(old), new=_listed(turns), by=by.pk
        )
        for device_id in {spell.device_id for spell in visible.spells}
    )


def _check(visible: Visible, turns: Sequence[Turn]) -> None:
    device = visible.irrigation.device
    bounds = {"start": local_time(visible.start, device), "end": local_time(visible.end, device)}
    if turns[0].start != visible.start:
        message = _("The first share begins with the irrigation, at {start}. Leave its start out.")
        raise field_error("shares", message.format(**bounds), code="wrong_first_start")
    if any(not visible.start < turn.start < visible.end for turn in turns[1:]):
        message = _("A share must begin within the irrigation, which lasted from {start} to {end}.")
        raise field_error("shares", message.format(**bounds), code="outside_irrigation")
    if any(before.start >= after.start for before, after in pairwise(turns)):
        raise field_error("shares", _("Each share must begin after the one before it."), code="wrong_order")


def _store(irrigation: Irrigation, turns: Sequence[Turn]) -> None:
    start, end = irrigation.start_time, irrigation.end_time
    pump = _pump_of(irrigation)

    def add(since: datetime, until: datetime, user_id: int | None, field: str) -> None:
        device_id = pump.device_at(since)
        Assignment.objects.create(device_id=device_id, start_time=since, end_time=until, user_id=user_id, field=field)

    (earlier,) = lineage.overlapping(Assignment, [Range(pump, start, end)])
    for each in earlier:
        if causes.overlaps(each, irrigation):
            each.delete()  # What lies outside may be another irrigation's by now, and is kept.
            if each.start_time < start:
                add(each.start_time, start, each.user_id, each.field)
            if each.end_time > end:
                add(end, each.end_time, each.user_id, each.field)
    for turn, until in zip(turns, [*(turn.start for turn in turns[1:]), end], strict=True):
        add(turn.start, until, turn.user_id, turn.field)


def _listed(turns: Sequence[Turn]) -> list[dict[str, object]]:
    return [{"start": turn.start.isoformat(), "user": turn.user_id, "field": turn.field} for turn in turns]
