"""Finds and locks stations. A device gets its station when it first needs one."""

from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from apps.core import locks, sql
from apps.devices.models import Station

ADD = """
    INSERT INTO stations (device_id) SELECT device_id FROM devices d
    WHERE device_id = ANY(%s) AND NOT EXISTS (SELECT FROM stations WHERE device_id = d.device_id)
    ORDER BY device_id ON CONFLICT DO NOTHING
"""
SUCCESSORS = """
    SELECT old.device_id, new.device_id FROM stations old
    JOIN devices d USING (device_id) JOIN stations new ON new.id = old.swapped_from_id
    WHERE old.device_id = ANY(%s) AND NOT d.is_active
"""


def get_or_create(device_ids: Collection[str]) -> list[Station]:
    sql.execute(ADD, [list(device_ids)])
    return list(Station.objects.filter(device__in=device_ids).select_related("device"))


def lock(device_ids: Collection[str], *, skip_locked: bool = False) -> dict[str, int]:
    """Lock these devices' stations until the transaction ends, and return each one's id."""
    return {device_id: station_id for device_id, station_id, _ in _lock(device_ids, skip_locked=skip_locked)}


def lock_and_follow_swaps(device_ids: Collection[str]) -> tuple[dict[str, int], dict[str, str]]:
    """Like `lock`, but also for the devices that replaced any of these. Return the station ids and `successors`."""
    rows = _lock({*device_ids, *successors(device_ids).values()})
    swapped = [device_id for device_id, _, swapped_from in rows if swapped_from]
    replacements = successors(swapped) if swapped else {}
    station_ids = {device_id: station_id for device_id, station_id, _ in rows}
    if late := set(replacements.values()) - station_ids.keys():  # A swap ended during the wait.
        station_ids |= lock(late)
    return station_ids, replacements


def successors(device_ids: Collection[str]) -> dict[str, str]:
    """Map each of these devices that was swapped out to the device that is now at its motor."""
    return dict(sql.fetch(SUCCESSORS, [list(device_ids)]))


def check_not_swapped(device_ids: Collection[str]) -> None:
    """A rule or schedule that names a device which was swapped out would never reach its motor."""
    if swapped := successors(device_ids):
        message = gettext("{old} was swapped for {new}; name that instead.")
        old = min(swapped)
        raise ValidationError(message.format(old=old, new=swapped[old]), code="swapped")


def forget_swap(device_id: str) -> None:
    """The device is put to another use, so stops for it no longer go on to the motor that it was taken from."""
    Station.objects.filter(device=device_id).exclude(swapped_from=None).update(swapped_from=None)


def _lock(device_ids: Collection[str], *, skip_locked: bool = False) -> list[tuple[str, int, int]]:
    wanted = Station.objects.filter(device__in=device_ids).values_list("device", "id", "swapped_from")
    rows = locks.hold_rows(locks.Lock.STATION, wanted, skip_locked=skip_locked)
    if len(rows) < len(set(device_ids)):  # A device is new, or a swap changed its station during the wait.
        sql.execute(ADD, [list(device_ids)])
        rows = locks.hold_rows(locks.Lock.STATION, wanted, skip_locked=skip_locked)
    return rows
