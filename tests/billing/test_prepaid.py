from decimal import Decimal

import pytest

from apps.billing.credit import Rate, runs_out_at
from tests.billing.cooperative import readings
from tests.billing.turns import report, start, stops_in
from tests.pumps.wells import NO_POWER
from tests.support.field import OFF
from tests.support.packets import minutes


@pytest.mark.parametrize(
    ("credit", "rates", "expected"),
    [
        ("150", [(0, 600, 300)], 30),
        ("400", [(0, 60, 300), (60, 600, 100)], 120),
        ("300", [(0, 600, 300), (20, 600, 300)], 40),
        ("300", [(0, 600, 300), (0, 10, 600)], 40),
        ("100", [(0, 60, 0), (120, 600, 100)], 180),
        ("301", [(0, 60, 300)], None),
        ("1", [], None),
    ],
)
def test_when_credit_runs_out(credit, rates, expected):
    given = [Rate(minutes(start), minutes(end), Decimal(price)) for start, end, price in rates]
    assert runs_out_at(Decimal(credit), given) == (expected and minutes(expected))


def test_a_start_needs_credit_for_at_least_a_minute(coop, add_pump):
    pump = add_pump()
    coop.price("600")
    assert pump.refusal("start", coop.ali) == "NO_CREDIT"
    assert pump.ask("start", coop.admin, for_user=coop.ali.user.pk).json()["code"] == "NO_CREDIT"
    coop.pay(coop.ali, "9")
    assert pump.refusal("start", coop.ali) == "NO_CREDIT"
    coop.admin.call("patch", f"{coop.path}/billing", {"is_prepaid": False})
    assert pump.refusal("start", coop.ali) is None


def test_an_hourly_run_ends_with_the_credit_across_bands_and_after_a_top_up(coop, field, add_pump):
    pump = add_pump()
    coop.price([{"start": "06:00", "price": "600"}, {"start": "12:30", "price": "300"}])
    coop.pay(coop.ali, "350")
    start(pump, coop.ali)
    assert stops_in(pump) == 40

    field.run(minutes=20)
    report(pump)
    assert stops_in(pump) == 40

    coop.pay(coop.ali, "100")
    field.run()
    assert stops_in(pump) == 60

    field.run(minutes=39)
    assert "stop" not in pump.received
    field.run(minutes=1, seconds=1)
    report(pump, OFF)
    assert "stop" in pump.received
    assert abs(Decimal(coop.balance(coop.ali))) < 1
    assert any("credit" in message["body"] for message in coop.ali.inbox())


@pytest.mark.slow
def test_two_pumps_share_the_credit_and_a_top_up_never_passes_the_asked_end(coop, field, add_pump):
    first, second = add_pump(), add_pump()
    price = coop.price("600")
    coop.pay(coop.ali, "600")
    start(first, coop.ali, duration_sec=5400)
    start(second, coop.ali)
    assert [stops_in(first), stops_in(second)] == [30, 30]

    coop.change_price(price, bands=[{"price": "300"}])
    assert [stops_in(first), stops_in(second)] == [60, 60]

    coop.pay(coop.ali, "600")
    field.run()
    assert [stops_in(first), stops_in(second)] == [90, 150]

    coop.admin.call("patch", f"{coop.path}/billing", {"is_prepaid": False})
    field.run()
    assert [stops_in(first), stops_in(second)] == [90, None]


def test_a_metered_run_is_stopped_at_the_first_packet_past_the_credit(coop, field, add_pump):
    pump = add_pump()
    coop.price("2", unit="kwh")
    coop.pay(coop.ali, "30")
    start(pump, coop.ali)
    field.run(minutes=10)
    report(pump, AE_TOT=10)
    assert "stop" not in pump.received

    field.run(minutes=10)
    report(pump, AE_TOT=10)
    assert "stop" in pump.received
    assert any("credit" in message["body"] for message in coop.ali.inbox())


@pytest.mark.slow
def test_a_late_debt_never_stops_the_next_members_turn(coop, field, qapu, add_pump):
    pump = add_pump()
    coop.price("60")
    coop.pay(coop.ali, "30")
    coop.pay(coop.eda, "600")
    start(pump, coop.eda)
    pump.upload(readings("07-13 08:00", 120))
    coop.assign(coop.ali, "07-13 08:00", 120, well=pump)
    qapu.update_irrigations()
    field.run()
    assert coop.balance(coop.ali) == "-90.00"
    assert "stop" not in pump.received
    assert stops_in(pump) == 600


@pytest.mark.slow
def test_a_gap_in_the_packets_does_not_make_the_rest_of_a_turn_free(coop, field, add_pump):
    pump = add_pump()
    coop.price("2", unit="kwh")
    coop.pay(coop.ali, "300")
    start(pump, coop.ali)
    field.run(minutes=120)
    report(pump, AE_TOT=0)
    field.run(minutes=60)
    report(pump, AE_TOT=160)
    assert "stop" in pump.received


@pytest.mark.slow
def test_a_start_that_the_pump_did_not_follow_uses_no_credit_and_does_not_last(coop, field, add_pump):
    idle, running = add_pump(), add_pump()
    coop.price("60")
    coop.pay(coop.ali, "120")
    idle.ask("start", coop.ali)
    field.run()
    field.run(minutes=10)
    report(idle, OFF)
    assert stops_in(idle) == 120

    start(running, coop.ali)
    assert stops_in(running) == 130


@pytest.mark.slow
def test_a_power_cut_uses_no_credit_if_the_panel_restarts_the_pump_before_qapu_does(coop, field, add_pump):
    pump = add_pump()
    pump.change(resume_after_power_cut=True)
    coop.price("60")
    coop.pay(coop.ali, "30")
    start(pump, coop.ali, duration_sec=7200)
    field.run(minutes=10)
    report(pump, NO_POWER)
    field.run(minutes=40)
    report(pump)
    assert "stop" not in pump.received
    assert stops_in(pump) == 70


def reassign(coop, pump, person):
    (row,) = coop.admin.rows(f"{pump.path}/irrigations")
    coop.admin.call("post", f"{pump.path}/irrigations/{row['id']}/assign", {"for_user": person and person.user.pk})
    pump.field.run()


def test_a_running_irrigation_that_is_reassigned_ends_with_its_new_holders_credit(coop, field, add_pump):
    pump = add_pump()
    coop.price("60")
    coop.pay(coop.ali, "120")
    coop.pay(coop.eda, "30")
    start(pump, coop.ali)
    field.run(minutes=10)
    report(pump)

    reassign(coop, pump, coop.eda)
    assert (pump.row()["for_user"], stops_in(pump)) == (coop.eda.user.pk, 30)

    reassign(coop, pump, None)
    assert (pump.row()["for_user"], stops_in(pump)) == (None, 30)


@pytest.mark.slow
def test_a_run_from_the_panel_needs_credit_once_it_is_assigned(coop, field, add_pump):
    pump = add_pump()
    coop.price("60")
    coop.pay(coop.ali, "30")
    field.run(seconds=1)
    report(pump)
    reassign(coop, pump, coop.ali)
    assert stops_in(pump) == 30


@pytest.mark.slow
def test_reassigning_leaves_a_turn_that_began_after_the_last_packet(coop, field, add_pump):
    pump = add_pump()
    coop.price("60")
    coop.pay(coop.ali, "120")
    coop.pay(coop.eda, "30")
    start(pump, coop.ali)
    field.run(minutes=10)
    pump.ask("start", coop.admin, for_user=coop.eda.user.pk)
    field.run()
    reassign(coop, pump, coop.admin)
    assert (pump.row()["for_user"], stops_in(pump)) == (coop.eda.user.pk, 40)
