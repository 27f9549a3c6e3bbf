"""Adds WATER_DELTA, and queues the devices with a flow, so that their stored history gets it."""

from datetime import UTC, datetime

import msgspec
from django.db import migrations, models

from apps.core import partitions

BEGINNING = datetime(2019, 1, 1, tzinfo=UTC)
FORMULA_ROWS = "FROM synthesis WHERE variable IN ('WATER_DELTA', 'WATER_UNKNOWN')"
MOVE = f"""
    WITH moved AS (DELETE {FORMULA_ROWS} RETURNING *)
    INSERT INTO synthesis_energy (device_id, device_time, stream_id, water_delta, water_unknown)
    SELECT device_id, device_time, stream_id,
        max(value) FILTER (WHERE variable = 'WATER_DELTA'), max(value) FILTER (WHERE variable = 'WATER_UNKNOWN')
    FROM moved GROUP BY 1, 2, 3
    ON CONFLICT (device_id, device_time, stream_id)
    DO UPDATE SET water_delta = excluded.water_delta, water_unknown = excluded.water_unknown
"""
QUEUE = """
    INSERT INTO window_recuts (device_id, first_day, next_day, last_day)
    SELECT device_id, min(start) - 1, min(start) - 1, max(start) FROM windows_1d WHERE device_id = ANY(%s) GROUP BY 1
    ON CONFLICT (device_id) DO UPDATE
    SET first_day = excluded.first_day, next_day = excluded.next_day, last_day = excluded.last_day
"""


def move_results_of_formulas(apps, schema_editor):
    """An operator's formula may have had one of the new names. Its results move into the new column."""
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("""SELECT FROM recipes WHERE content::text ~ '"WATER_(DELTA|UNKNOWN)"' LIMIT 1""")
        if cursor.rowcount:
            cursor.execute(f"SELECT DISTINCT date_trunc('month', device_time, 'UTC') {FORMULA_ROWS}")
            partitions.ensure([apps.get_model("telemetry", "EnergySynthesis")], [month for (month,) in cursor])
            cursor.execute(MOVE)


def queue_devices_with_water(apps, schema_editor):
    """A WATER_DELTA that is already stored becomes an amount. Its extent is rough until the recut fits it."""
    extents = apps.get_model("telemetry", "AmountExtents").objects
    device_ids = []
    for stored in apps.get_model("telemetry", "LatestValues").objects.iterator():
        latest = msgspec.msgpack.decode(stored.content)
        if latest.keys() & {"WFOUT", "WFIN", "WATER_DELTA"}:
            device_ids.append(stored.device_id)
        if "WATER_DELTA" in latest:
            row, _ = extents.get_or_create(pk=stored.device_id, defaults={"content": msgspec.msgpack.encode({})})
            extent = BEGINNING, datetime.fromtimestamp(latest["WATER_DELTA"][0], UTC)
            row.content = msgspec.msgpack.encode(msgspec.msgpack.decode(row.content) | {"WATER_DELTA": extent})
            row.save()
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(QUEUE, [device_ids])


class Migration(migrations.Migration):
    dependencies = [("telemetry", "0009_catch_ups")]

    operations = [
        migrations.AddField("energysynthesis", "water_delta", models.FloatField(null=True)),
        migrations.AddField("energysynthesis", "water_unknown", models.FloatField(null=True)),
        migrations.RunPython(move_results_of_formulas),
        migrations.RunPython(queue_devices_with_water),
    ]
