"""The device's row and the admin's pages say what is true."""

from tests.pumps.pages import submit, text_of
from tests.pumps.wells import OVER_CURRENT, THERMAL, messages
from tests.support.field import OFF, RUNS

UNDELIVERED = "A stop is due, and has not been delivered."
NOT_FOLLOWED = "The device has acknowledged a stop, but has not reported that the pump is off."


def test_the_row_of_an_idle_pump(idle):
    assert idle.row() == {
        "state": "off",
        "report_time": "2026-07-14T12:00:00+03:00",
        "start_pending": False,
        "stop_pending": False,
        "stop_delivered": False,
        "stops_at": None,
        "may_start_at": None,
        "blocked_by": [],
        "for_user": None,
        "for_user_name": None,
        "field": "",
    }


def test_the_list_of_devices_has_the_same_row(pump):
    (device,) = pump.owner.rows("/v1/devices")
    assert device["pump"] == pump.row()


def test_a_timed_start_is_pending_until_it_is_sent_and_running_only_once_reported(field, idle):
    idle.ask("start", duration_sec=600)
    assert idle.row()["start_pending"]
    assert idle.row()["stops_at"] == "2026-07-14T12:10:00+03:00"
    field.run()
    assert not idle.row()["start_pending"]
    assert idle.row()["state"] == "off"
    idle.shows(RUNS)
    assert idle.row()["state"] == "running"


def test_a_stop_is_pending_until_the_pump_reports_that_it_is_off(field, pump):
    pump.ask("stop")
    assert pump.row()["stop_pending"]
    assert not pump.row()["stop_delivered"]
    field.run()
    assert pump.row()["stop_delivered"]
    assert pump.row()["stop_pending"]
    assert pump.row()["state"] == "running"
    pump.shows(OFF)
    assert not pump.row()["stop_pending"]


def test_the_row_lists_all_that_blocks_a_start_and_when_the_rest_ends(pump):
    pump.owner.call("post", f"{pump.path}/lockouts", {})
    pump.shows(OFF + THERMAL)
    assert [each["code"] for each in pump.row()["blocked_by"]] == ["LOCKED_OUT", "RELAY_TRIPPED", "RESTING"]
    assert pump.row()["may_start_at"] == "2026-07-14T12:05:05+03:00"


def test_each_refusal_gives_its_facts_in_details(pump):
    lockout = pump.owner.call("post", f"{pump.path}/lockouts", {})
    pump.shows(OFF + THERMAL)
    locked_out, tripped, resting = (each["details"] for each in pump.row()["blocked_by"])
    assert locked_out == {"lockouts": [{"id": lockout["id"], "kind": "maintenance", "clears_itself": False}]}
    assert tripped == {"inputs": ["thermal_relay"]}
    assert resting == {"may_start_at": "2026-07-14T12:05:05+03:00"}
    assert pump.ask("start").json()["details"] == locked_out


def test_a_report_older_than_65_minutes_makes_the_state_unknown(qapu, pump):
    qapu.clock.shift(65 * 60)
    assert pump.row()["state"] == "running"
    qapu.clock.shift(1)
    assert pump.row()["state"] == "unknown"
    assert qapu.call("get", pump.path)["pump_running"] is None


def test_a_rounded_status_does_not_show_a_running_pump_as_off(qapu, pump):
    pump.shows(2**31, IRMS=[110] * 3)
    assert pump.row()["state"] == "running"
    assert qapu.call("get", pump.path)["pump_running"] is True


def test_the_front_page_says_stopped_only_once_the_pump_has_reported_it(field, pump, admin_client):
    pump.protect(OVER_CURRENT)
    pump.go_offline()
    pump.shows(RUNS, IRMS_R=150)
    page = text_of(admin_client)
    assert UNDELIVERED in page
    assert "Pump stopped" not in page
    assert "has stopped" not in messages(pump.owner)

    pump.listen()
    field.run(seconds=10)
    page = text_of(admin_client)
    assert NOT_FOLLOWED in page
    assert "Pump stopped" not in page

    pump.shows(OFF)
    page = text_of(admin_client)
    assert "Pump stopped" in page
    assert "Stops not confirmed 0" in page


def test_the_devices_page_shows_a_persons_undelivered_stop_after_a_day(field, pump, admin_client):
    pump.go_offline()
    pump.order("stop")
    field.run(minutes=24 * 60)
    assert UNDELIVERED in text_of(admin_client, f"/admin/devices/device/{pump.id}/change/")


def test_staff_start_a_timed_run_and_change_its_end_in_the_admin(field, idle, admin_client):
    submit(admin_client, f"/admin/devices/device/{idle.id}/send/start/", minutes=10)
    field.run()
    assert idle.row()["stops_at"] == "2026-07-14T12:10:00+03:00"
    submit(admin_client, f"/admin/devices/device/{idle.id}/end/", minutes=30)
    assert idle.row()["stops_at"] == "2026-07-14T12:30:00+03:00"
