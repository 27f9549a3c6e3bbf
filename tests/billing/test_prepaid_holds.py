"""Time that a meter has not counted holds credit."""

import pytest

from apps.billing import prepaid
from apps.commands.safety import Refused
from tests.billing.cooperative import readings
from tests.billing.turns import report, site_path, start, stopped_after
from tests.support.field import OFF
from tests.support.packets import minutes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("unit", "reports", "nameplate", "expected"),
    [
        ("m3", [{"WATER_TOT": total} for total in [50, 100, *[150] * 6]], None, (180, "145.00")),
        ("m3", [{"WATER_TOT": 50}] * 12, None, (330, "245.00")),
        ("m3", [{"WATER_TOT": 50}, *[{}] * 11], None, (330, "245.00")),
        ("m3", [{"WATER_TOT": 0}] * 8, ("pump", {"rated_flow_m3h": 150}), (120, "295.00")),
        ("kwh", [{"AE_TOT": kwh} for kwh in [50, 50, 50, *[0] * 5]], None, (180, "145.00")),
        ("m3", [{"WATER_TOT": total} for total in [50, 50, 50, 50, 250, 290]], None, (None, "5.00")),
        ("m3", [{"WATER_TOT": total} for total in [290, 290, 290]], None, (None, "5.00")),
    ],
    ids=["sticks", "sticks early", "falls silent", "never counts", "energy", "catches up", "rests for an hour"],
)
def test_a_meter_that_stands_still_uses_up_the_credit_but_charges_nothing(
    coop, qapu, add_pump, unit, reports, nameplate, expected
):
    pump = add_pump()
    if nameplate:
        equipment = {"type": nameplate[0], "nameplate": nameplate[1], "device": pump.id}
        qapu.call("post", f"{site_path(pump)}/equipment", equipment)
    coop.price("1", unit=unit)
    coop.pay(coop.ali, "295")
    pump.post(OFF, WATER_TOT=0)
    start(pump, coop.ali)
    qapu.wait(seconds=1)
    report(pump, WATER_TOT=0)
    assert (stopped_after(pump, reports), coop.balance(coop.ali)) == expected


@pytest.mark.slow
def test_a_new_start_does_not_get_round_a_stuck_meter_until_it_counts_again(coop, field, add_pump):
    pump = add_pump()
    coop.price("1", unit="kwh")
    coop.pay(coop.ali, "120")
    coop.pay(coop.eda, "100")
    start(pump, coop.ali)
    assert stopped_after(pump, [{"AE_TOT": kwh} for kwh in [50, 0, 0, 0]]) == 120
    field.run(seconds=1)
    report(pump, OFF, AE_TOT=0)

    refusal = pump.ask("start", coop.ali).json()
    assert (refusal["code"], coop.balance(coop.ali)) == ("NO_CREDIT", "70.00")
    assert "meter has not counted" in refusal["message"]

    start(pump, coop.eda)
    field.run(minutes=10)
    report(pump, AE_TOT=10)
    field.run(seconds=1)
    report(pump, OFF, AE_TOT=0)
    assert pump.refusal("start", coop.ali) is None


@pytest.mark.slow
def test_the_usual_rate_of_a_coarse_meter_includes_the_irrigations_between_its_steps(coop, add_pump):
    pump = add_pump()
    coop.price("1", unit="kwh")
    for day, kw in enumerate([0, 0, 0, 120] * 2, 1):
        pump.upload(readings(f"06-0{day} 08:00", 60, kw=kw))
    coop.pay(coop.ali, "100")
    coop.qapu.update_irrigations()
    start(pump, coop.ali)
    assert stopped_after(pump, [{"AE_TOT": 0}] * 8) == 210


@pytest.mark.slow
def test_a_coarse_meters_first_step_is_not_taken_for_a_minutes_use(coop, field, add_pump):
    pump = add_pump()
    coop.price("1", unit="kwh")
    coop.pay(coop.ali, "400")
    start(pump, coop.ali)
    field.run(minutes=1)
    report(pump, AE_TOT=10)
    assert stopped_after(pump, [{"AE_TOT": 0}] * 3) is None


@pytest.mark.slow
def test_a_meter_that_reports_seldom_stops_nobody_who_has_the_credit(coop, qapu, add_pump):
    pump = add_pump()
    coop.price("1", unit="m3")
    coop.pay(coop.ali, "620")
    pump.post(OFF, WATER_TOT=0)
    start(pump, coop.ali)
    reports = [*[{}] * 5, {"WATER_TOT": 300}, *[{}] * 5, {"WATER_TOT": 600}]
    assert (stopped_after(pump, reports), coop.balance(coop.ali)) == (None, "20.00")


@pytest.mark.slow
@pytest.mark.parametrize(("recent", "refusal"), [(3, "NO_CREDIT"), (2, None)])
def test_a_hold_reaches_back_only_over_the_pumps_recent_charges(coop, add_pump, monkeypatch, recent, refusal):
    monkeypatch.setattr("apps.billing.uncounted.RECENT_CHARGES", recent)
    pump = add_pump()
    motor = {"type": "motor", "nameplate": {"rated_power_kw": 50}, "device": pump.id}
    coop.qapu.call("post", f"{site_path(pump)}/equipment", motor)
    coop.price("1", unit="kwh")
    for day in ("06-01", "06-02", "06-03"):
        pump.upload(readings(f"{day} 08:00", 60, kw=0))
        coop.assign(coop.ali, f"{day} 08:00", 60, well=pump)
    coop.pay(coop.ali, "120")
    coop.qapu.update_irrigations()
    assert pump.refusal("start", coop.ali) == refusal


@pytest.mark.slow
def test_a_hold_goes_on_through_a_swap(coop, qapu, add_pump):
    pump, spare = add_pump(), qapu.add_device()
    coop.price("1", unit="kwh")
    coop.irrigate(coop.ali, "06-01 08:00", 60, well=pump)
    pump.upload(readings("06-02 08:00", 120, kw=0))
    coop.assign(coop.ali, "06-02 08:00", 120, well=pump)
    coop.pay(coop.ali, "170")
    qapu.call("post", f"{pump.path}/replace", {"new_device_id": spare.id})
    qapu.update_irrigations()
    qapu.wait(minutes=1)
    with pytest.raises(Refused, match="meter has not counted"):
        prepaid.latest_end(spare.id, coop.ali.user.pk, minutes(1))
