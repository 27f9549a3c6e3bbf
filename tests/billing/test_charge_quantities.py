from datetime import timedelta

import pytest

from tests.billing.cooperative import DAY_AND_NIGHT, at
from tests.support.field import OFF, RUNS


@pytest.mark.parametrize("unit", ["hour", "m3", "kwh"])
def test_a_charge_has_the_water_and_energy_of_its_own_band_whatever_the_price_is_for(coop, unit):
    coop.price(DAY_AND_NIGHT, unit=unit)
    start = at("06-10 21:00")
    coop.well.upload(
        (start + timedelta(hours=hours), {"STATUS": status, "AE_TOT": kwh, "WATER_TOT": total})
        for hours, status, kwh, total in [(-1, OFF, 0, 500), (0, RUNS, 0, 500), (1, RUNS, 90, 660), (2, OFF, 10, 700)]
    )
    coop.qapu.update_irrigations()
    assert coop.charges("m3", "kwh") == [("160.000", "90.000"), ("40.000", "10.000")]
