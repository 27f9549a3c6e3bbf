"""A stop for a swapped device goes on to its motor. `0004_stations` took another motor if a device was used again."""

from datetime import datetime

from django.db import migrations

SWAP, TRANSFER = "device.replaced.v1", "device.transferred.v1"


def find_successors(apps):
    """For each device that was swapped out and not used since, the device that is now at its motor."""
    placements = apps.get_model("devices", "Placement").objects
    events = apps.get_model("core", "LoggedEvent").objects.filter(topic="qapu.system.audit", event__in=[SWAP, TRANSFER])
    successors = {}
    for event in events.order_by("id").iterator():
        old = event.device_id
        successors.pop(old, None)
        if event.event == SWAP:
            new, time = event.envelope["data"]["new"], datetime.fromisoformat(event.envelope["meta"]["produced_at"])
            successors = {
                device: new if successor == old else successor
                for device, successor in successors.items()
                if new not in (device, successor)  # The new device has left whatever motor it had.
            }
            if not placements.filter(device=old, start_time__gt=time).exists():
                successors[old] = new
    return successors


def point_at_motors(apps, schema_editor):
    stations, successors = apps.get_model("devices", "Station").objects, find_successors(apps)
    for station in stations.exclude(swapped_from=None):
        motor = stations.filter(device=successors.get(station.device_id)).first()
        stations.filter(pk=station.pk).update(swapped_from=motor)


class Migration(migrations.Migration):
    dependencies = [("devices", "0013_accepted_roles"), ("core", "0001_initial")]

    operations = [migrations.RunPython(point_at_motors, migrations.RunPython.noop)]
