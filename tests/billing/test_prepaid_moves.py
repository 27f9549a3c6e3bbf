"""A prepaid turn still ends when its pump leaves the project."""

import pytest

from apps.accounts.models import Project
from tests.billing.turns import report, site_path, start, stops_in


def leave(coop, pump, way):
    path = site_path(pump)
    if way in ("to no project", "to another project"):
        other = Project.objects.create(name="Other").pk if way == "to another project" else None
        coop.qapu.call("patch", path, {"project": other})
    else:
        pump.owner.call("patch", pump.path, {"site": None})
    if way == "site deleted":
        pump.owner.call("delete", path)
    pump.field.run(minutes=1)
    report(pump, AE_TOT=1)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["to no project", "to another project", "off the site", "site deleted"])
def test_a_run_keeps_its_credit_stop_when_its_pump_leaves_the_project(coop, field, add_pump, way):
    pump = add_pump()
    coop.price("60")
    coop.pay(coop.ali, "30")
    start(pump, coop.ali)
    field.run(minutes=10)
    leave(coop, pump, way)
    coop.pay(coop.ali, "5")
    field.run()
    assert stops_in(pump) == 30
    field.run(minutes=20)
    assert "stop" in pump.received


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "asked", "is_stopped"),
    [
        ("to no project", {}, True),
        ("off the site", {}, True),
        ("site deleted", {}, True),
        ("to no project", {"duration_sec": 3600}, False),
    ],
)
def test_a_metered_run_without_an_end_stops_when_its_pump_leaves_the_project(
    coop, field, add_pump, way, asked, is_stopped
):
    pump = add_pump()
    coop.price("2", unit="kwh")
    coop.pay(coop.ali, "300")
    start(pump, coop.ali, **asked)
    field.run(minutes=10)
    leave(coop, pump, way)
    assert ("stop" in pump.received) == is_stopped
