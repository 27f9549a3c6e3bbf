"""A prepaid turn that can be neither measured nor estimated does not run for free."""

import pytest

from tests.billing.turns import report, site_path, start, stopped_after
from tests.support.field import OFF

pytestmark = pytest.mark.slow
NOTHING = [{"AE_TOT": 0}]


@pytest.fixture
def pump(coop, add_pump):
    """It has no nameplate, and its meters have never counted."""
    pump = add_pump()
    coop.pay(coop.ali, "1000")
    coop.pay(coop.eda, "1000")
    return pump


def switch_off(pump):
    pump.field.run(seconds=1)
    report(pump, OFF, AE_TOT=0)


def test_the_turn_ends_and_the_member_and_the_admin_are_told_why(coop, pump):
    coop.price("1", unit="kwh")
    start(pump, coop.ali)
    assert stopped_after(pump, NOTHING * 4) == 90
    switch_off(pump)

    for person in (coop.ali, coop.admin):
        assert sum(message["body"].count("meter counts no kWh") for message in person.inbox()) == 1
    assert not any("no credit" in message["body"] for message in coop.ali.inbox())
    refusal = pump.ask("start", coop.ali).json()
    assert (refusal["code"], coop.balance(coop.ali)) == ("CHECK_FAILED", "1000.00")
    assert "meter counts no kWh" in refusal["message"]


@pytest.mark.parametrize("remedy", ["the meter counts", "a nameplate", "an hourly price"])
def test_short_turns_add_up_and_the_member_can_start_again_after_a_remedy(coop, pump, remedy):
    price = coop.price("1", unit="kwh")
    start(pump, coop.ali)
    assert stopped_after(pump, NOTHING * 2) is None
    assert pump.refusal("stop", coop.ali) is None
    switch_off(pump)
    pump.requests.clear()
    start(pump, coop.ali)
    assert stopped_after(pump, NOTHING * 2) == 30
    switch_off(pump)
    assert pump.refusal("start", coop.ali) == "CHECK_FAILED"

    if remedy == "the meter counts":
        start(pump, coop.eda)
        pump.field.run(minutes=10)
        report(pump, AE_TOT=10)
        switch_off(pump)
    elif remedy == "a nameplate":
        motor = {"type": "motor", "nameplate": {"rated_power_kw": 50}, "device": pump.id}
        coop.qapu.call("post", f"{site_path(pump)}/equipment", motor)
    else:
        coop.change_price(price, unit="hour")
    assert pump.refusal("start", coop.ali) is None


def test_a_meter_that_sends_nothing_gets_six_hours(coop, pump):
    coop.price("1", unit="m3")
    start(pump, coop.ali)
    assert stopped_after(pump, [{}] * 14) == 390


@pytest.mark.parametrize(("price", "is_prepaid"), [("1", False), ("0", True)], ids=["postpaid", "free water"])
def test_a_turn_that_needs_no_measuring_goes_on(coop, pump, price, is_prepaid):
    coop.admin.call("patch", f"{coop.path}/billing", {"is_prepaid": is_prepaid})
    coop.price(price, unit="kwh")
    start(pump, coop.ali)
    assert stopped_after(pump, NOTHING * 4) is None


def test_the_members_other_pump_goes_on(coop, pump, add_pump):
    other = add_pump()
    coop.price("1", unit="kwh")
    start(pump, coop.ali)
    start(other, coop.ali)
    for _ in range(3):
        pump.field.run(minutes=30)
        report(other, AE_TOT=10)
        report(pump, AE_TOT=0)
    assert ["stop" in each.received for each in (pump, other)] == [True, False]
