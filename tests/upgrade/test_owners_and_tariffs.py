"""A released home learns its past owners, and its tariffs their new parts."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import ValidationError

from apps.devices import installation_dates
from apps.devices.models import Authority, Ownership
from apps.finance.models import TariffBand, TariffVersion
from tests.upgrade.migrating import before_migrating

SOLD, RESOLD = (datetime(2025, 7, day, tzinfo=UTC) for day in (3, 4))


def transfer(cursor, device_id, time, old, new, *, logged):
    """As the release did it."""
    cursor.execute("UPDATE placements SET end_time = %s WHERE device_id = %s AND end_time IS NULL", [time, device_id])
    cursor.execute("UPDATE devices SET owned_since = %s WHERE device_id = %s", [time, device_id])
    cursor.execute("DELETE FROM authorities WHERE device_id = %s AND role <> 'owner'", [device_id])
    cursor.execute("UPDATE authorities SET user_id = %s WHERE device_id = %s", [new, device_id])
    if logged:
        envelope = {"meta": {"produced_at": str(time + timedelta(milliseconds=3))}, "data": {"old": old, "new": new}}
        cursor.execute(
            "INSERT INTO event_log (topic, event, trace_id, device_id, envelope)"
            " VALUES ('qapu.system.audit', 'device.transferred.v1', gen_random_uuid(), %s, %s)",
            [device_id, json.dumps(envelope)],
        )


@before_migrating
def transfer_devices(release, cursor):
    twice, unlogged = (release.pumps[name]["id"] for name in ("tripped", "serviced"))
    transfer(cursor, twice, SOLD, 2, 3, logged=True)
    transfer(cursor, twice, RESOLD, 3, 4, logged=True)
    transfer(cursor, unlogged, SOLD, 2, 3, logged=False)
    cursor.execute("DELETE FROM event_log WHERE device_id = %s", [unlogged])


def test_past_owners_come_from_events_and_placements_and_their_time_stays_closed(release, migrated):
    twice, unlogged = (release.pumps[name]["id"] for name in ("tripped", "serviced"))
    present = Ownership.objects.filter(end_time=None).values_list("device", "owner", "start_time")
    owners = Authority.objects.filter(role="owner").values_list("device", "user", "device__owned_since")
    assert set(present) == set(owners)
    assert Ownership.objects.exclude(end_time=None).count() == 3
    for device_id, people, last_change in ((twice, [2, 3, 4], RESOLD), (unlogged, [2, 3], SOLD)):
        owned = list(Ownership.objects.filter(device=device_id))
        assert [each.owner_id for each in owned] == people
        assert owned[-2].end_time == last_change
        with pytest.raises(ValidationError, match="former owner's time"):
            installation_dates.correct_ownership(owned[-1], last_change - timedelta(seconds=1))
        installation_dates.correct_ownership(owned[0], datetime(2025, 1, 1, tzinfo=UTC))
        assert owned[0].device.placements.first().start_time == datetime(2025, 1, 1, tzinfo=UTC)

    assert [version.reactive_exempt_kw for version in TariffVersion.objects.all()] == [9]
    assert {len(band.weekdays) for band in TariffBand.objects.all()} == {7}
