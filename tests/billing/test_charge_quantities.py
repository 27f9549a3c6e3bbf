from datetime import timedelta

import pytest

from tests.billing.cooperative import DAY_AND_NIGHT, JUNE, at, readings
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


def test_two_irrigations_of_one_member_that_late_packets_join_are_one_charge(coop):
    coop.price("300")
    packets = readings("06-10 08:00", 160, step=10)
    late = [packet for packet in packets if at("06-10 08:40") < packet[0] < at("06-10 10:00")]
    coop.well.upload(packet for packet in packets if packet not in late)
    coop.qapu.update_irrigations()
    for irrigation in coop.admin.rows(f"{coop.well.site_path}/irrigations", **JUNE):
        path = f"{coop.well.site_path}/irrigations/{irrigation['id']}/assign"
        coop.admin.call("post", path, {"for_user": coop.ali.user.pk})
    assert coop.charges("quantity", "amount") == [("0.6667", "200.01")] * 2

    coop.well.upload(late)
    coop.qapu.update_irrigations()
    assert coop.charges("user", "quantity", "amount") == [(coop.ali.user.pk, "2.6667", "800.01")]
