"""Notes the swaps of the audit trail, and puts all stored history into the backlog."""

from datetime import datetime

from django.db import migrations

ALL_HISTORY = """
    INSERT INTO irrigation_backlog (device_id, since, until, is_history)
    SELECT device_id, min(start_time), max(end_time), true FROM windows_1d JOIN devices USING (device_id)
    WHERE kind <> 'weather_station' GROUP BY device_id ORDER BY device_id
"""


def note_swaps(apps, schema_editor):
    """A swap's time is that at which the new device's placement begins, a moment after its event."""
    placements, swaps = apps.get_model("devices", "Placement").objects, apps.get_model("devices", "Swap").objects
    events = apps.get_model("core", "LoggedEvent").objects
    for event in events.filter(topic="qapu.system.audit", event="device.replaced.v1"):
        data, time = event.envelope["data"], datetime.fromisoformat(event.envelope["meta"]["produced_at"])
        starts = placements.filter(device=data["new"], site=data["site"]).values_list("start_time", flat=True)
        nearest = min(starts, key=lambda start: abs(start - time), default=time)
        swaps.create(old_id=event.device_id, new_id=data["new"], time=nearest)


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0003_job_parties"),
        ("irrigation", "0001_initial"),
        ("telemetry", "0009_catch_ups"),
    ]

    operations = [migrations.RunPython(note_swaps), migrations.RunSQL(ALL_HISTORY)]
