"""Today's migrations on a release's rows, in this process."""

from datetime import UTC, datetime

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils.module_loading import import_string
from django_celery_beat.models import PeriodicTask

from apps.accounts.models import User
from apps.core.models import OutboxMessage
from apps.devices.models import Device
from apps.telemetry import imported_intervals, variable_reads
from apps.telemetry.history import BEGINNING, END
from apps.telemetry.models import ImportedInterval
from tests.upgrade.migrating import before_migrating, count_rows


@before_migrating
def rename_a_device(release, cursor):
    cursor.execute("UPDATE devices SET name = 'Renamed' WHERE device_id = %s", [release.pumps["tripped"]["id"]])


def test_no_table_loses_a_row_but_the_ticks_whose_task_is_gone(release, migrated):
    before, after = migrated[count_rows], count_rows(connection.cursor())
    del before[PeriodicTask._meta.db_table]  # Qapu's own ticks, which beat writes again
    before["synthesis"] -= 1  # The formula's result below moves to a column of its own.
    assert [table for table in before if table in after and after[table] < before[table]] == []
    assert Device.objects.get(pk=release.pumps["tripped"]["id"]).name == "Renamed"
    assert set(PeriodicTask.objects.values_list("name", flat=True)) <= settings.CELERY_BEAT_SCHEDULE.keys()


def test_the_time_without_use_or_proof_of_a_number_counts_from_the_upgrade(release, migrated):
    for user in User.objects.all():
        assert min(user.last_use_time, user.phone_proof_time) > user.date_joined


@before_migrating
def edit_the_dictionary(release, cursor):
    cursor.execute("UPDATE variables SET unit = 'Ah' WHERE name = 'B_FC'")
    return give_a_formula_the_waters_name(cursor, release.pumps["tripped"]["id"])


def test_the_dictionary_gets_its_units_and_keeps_the_operators_own(release, migrated):
    names = ["RSSI", "B_IC", "B_FC", "ConnTime", "PFUN_R"]
    units = dict(
        connection.cursor().execute("SELECT name, unit FROM variables WHERE name = ANY(%s)", [names]).fetchall()
    )
    assert [units[name] for name in names] == ["-dBm", "mAh", "Ah", "s", "W"]
    assert (
        "66 is -66 dBm"
        in connection.cursor().execute("SELECT meaning FROM variables WHERE name = 'RSSI'").fetchone()[0]
    )
    assert variable_reads.series(release.pumps["tripped"]["id"], "WATER_DELTA", BEGINNING, END, 10) == [
        migrated[edit_the_dictionary]
    ]


def give_a_formula_the_waters_name(cursor, device_id):
    """Returns the time and the value of its one result."""
    cursor.execute("INSERT INTO variables VALUES (now(), now(), 'WATER_DELTA', 'generic', '', '', '{}')")
    cursor.execute("""INSERT INTO recipes (id, content) VALUES (1, '{"formulas": [["WATER_DELTA", "WFOUT / 6"]]}')""")
    cursor.execute(
        "CREATE TABLE synthesis_2026_03 PARTITION OF synthesis FOR VALUES FROM ('2026-03-01Z') TO ('2026-04-01Z')"
    )
    columns = "synthesis (device_id, device_time, stream_id, variable, value)"
    query = f"INSERT INTO {columns} VALUES (%s, '2026-03-02Z', 1, 'WATER_DELTA', 30) RETURNING device_time, value"
    return cursor.execute(query, [device_id]).fetchone()


# Every name that release 0.1.0 could store. Those of handovers are done or renamed by `handovers/0001`.
STORED_HANDLERS = """
    actions.handlers.on_trigger actions.handlers.on_reset actions.handlers.on_command_failed
    actions.handlers.on_command_overdue actions.handlers.on_job_failed actions.handlers.on_connectivity_changed
    actions.steps.execute actions.webhooks.call automation.handlers.on_time_zone_changed
    commands.handlers.on_firmware_changed devices.handlers.on_account_deleted egress.sending.send
    notifications.handlers.on_invited notifications.letters.send_reset notifications.sending.send
    observer.replay.from_dead_letter telemetry.handlers.on_time_zone_changed
"""


@before_migrating
def add_waiting_jobs(release, cursor):
    add = "INSERT INTO outbox (service, handler, key, envelope, due_time, attempts) VALUES (%s, %s, %s, '{}', now(), 0)"
    for name in STORED_HANDLERS.split():
        cursor.execute(add, ["test", f"apps.{name}", "key"])
    cursor.execute(add, ["egress", "apps.egress.sending.send", "erp.example:8443 3#17"])


def test_every_job_that_waits_in_the_outbox_still_has_its_handler(release, migrated):
    jobs = OutboxMessage.objects.filter(service="test")
    assert len([import_string(job.handler) for job in jobs]) == len(STORED_HANDLERS.split())
    delivery = OutboxMessage.objects.latest("id")
    assert delivery.key == "policy 17 part 3"
    assert delivery.parties == {"partner": "erp.example:8443"}


@pytest.mark.slow
def test_imported_intervals_move_into_their_partitions(migrated):
    call_command("migrate", "telemetry", "0010", verbosity=0)
    times = [datetime(2026, 3, 31, 23, tzinfo=UTC), datetime(2026, 4, 1, tzinfo=UTC)]
    ImportedInterval.objects.bulk_create(
        ImportedInterval(device_id="A1", variable="AE_DELTA", device_time=time, end_time=END) for time in times
    )
    call_command("migrate", "telemetry", verbosity=0)
    assert imported_intervals.ends([("A1", BEGINNING, END)], "AE_DELTA") == [dict.fromkeys(times, END)]
