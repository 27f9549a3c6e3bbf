from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from apps.accounts.models import Project
from apps.billing import prepaid
from apps.billing.credit import Rate, runs_out_at
from apps.commands.safety import Refused
from apps.devices.models import Placement
from tests.billing.cooperative import at, readings
from tests.pumps.wells import NO_POWER
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW, minutes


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


@pytest.fixture
def add_pump(coop, field, qapu):
    coop.admin.call("patch", f"{coop.path}/billing", {"is_prepaid": True})

    def add():
        pump = field.add_pump(OFF, project=coop.project.pk, rest_sec=0)
        site = pump.owner.call("post", "/v1/sites", {"name": "Well"})["id"]
        Placement.objects.create(site_id=site, device_id=pump.id, start_time=at("01-01"))
        qapu.call("patch", f"/v1/sites/{site}", {"project": coop.project.pk})
        for person in (coop.ali, coop.eda):
            coop.admin.call("post", f"{coop.path}/assignments", {"user": person.user.pk, "device_id": pump.id})
        return pump

    return add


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
