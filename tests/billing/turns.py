"""Starts and follows members' turns on prepaid pumps."""

from datetime import datetime, timedelta

from apps.devices.models import Placement
from tests.support.field import RUNS
from tests.support.packets import NOW


def start(pump, person, **more):
    response = pump.ask("start", person, **more)
    assert response.status_code < 300, response.content
    pump.field.run(seconds=0)
    pump.qapu.wait(seconds=1)
    report(pump, AE_TOT=0)


def report(pump, status=RUNS, **payload):
    pump.post(status, **payload)
    pump.qapu.update_irrigations()
    pump.field.run()


def stops_in(pump):
    """In minutes after NOW, which is noon."""
    stops_at = pump.row()["stops_at"]
    return stops_at and round((datetime.fromisoformat(stops_at) - NOW) / timedelta(minutes=1))


def site_path(pump):
    return f"/v1/sites/{Placement.objects.get(device=pump.id, end_time=None).site_id}"


def stopped_after(pump, reports):
    """Report every half hour, and return the minutes after which the pump got a stop."""
    for number, payload in enumerate(reports, 1):
        pump.field.run(minutes=30)
        report(pump, **payload)
        if "stop" in pump.received:
            return 30 * number
    return None
