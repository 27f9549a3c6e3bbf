from datetime import timedelta

import pytest

from tests.support import farm
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW


@pytest.fixture
def well(qapu):
    return farm.install(qapu, qapu.add_person(language="en"), since="2026-05-01")


def add_equipment(well, kind, since=None, **nameplate):
    body = {"type": kind, "nameplate": nameplate, "device": well.id, "since": since}
    return well.owner.call("post", f"{well.site_path}/equipment", body)


def irrigation(days_ago, m3=100, kwh=30, hours=1, **readings):
    """The packets of an irrigation that starts at 08:00, each with an hour's amounts."""
    start = NOW - timedelta(days=days_ago, hours=4)
    amounts = {"AE_TOT": kwh} | ({} if m3 is None else {"WATER_DELTA": m3})
    packets = [(start, {"STATUS": RUNS, **dict.fromkeys(amounts, 0)})]
    packets += [(start + timedelta(hours=n), {"STATUS": RUNS, **amounts, **readings}) for n in range(1, hours)]
    return [*packets, (start + timedelta(hours=hours), {"STATUS": OFF, **amounts})]


def irrigate(well, *irrigations):
    well.upload([packet for packets in irrigations for packet in packets])
    well.qapu.update_irrigations()
