"""A restored backup locks out every pump until staff release the fleet."""

import pytest

from tests.pumps.pages import submit, text_of


@pytest.fixture
def restore(qapu):
    return lambda: qapu.command("lock_fleet", "2026-07-13T00:00+00:00")


def test_every_pump_is_locked_out_but_no_weather_station(qapu, idle, device, restore):
    device.send(AT=20)
    assert "Pumps locked out: 1." in restore()
    assert idle.refusal("start") == "LOCKED_OUT"


def test_staff_are_notified_of_the_backups_time(idle, admin_client, restore):
    assert "2026-07-13 03:00" in restore()
    assert "restored from a backup of 2026-07-13 03:00" in text_of(admin_client)


def test_neither_a_waiting_start_nor_a_schedules_goes_out(field, idle, restore):
    idle.plan("start", "1 12 * * *")
    idle.ask("start")
    restore()
    field.run(minutes=1)
    assert idle.switched == []


def test_a_runs_planned_stop_still_goes_out(field, idle, restore):
    idle.start(duration_sec=60)
    restore()
    field.run(minutes=1)
    assert idle.switched == ["start", "stop"]


def test_an_owner_cannot_clear_the_lock_out(idle, restore):
    restore()
    (lockout,) = idle.lockouts()
    assert idle.owner.api.post(f"{idle.path}/lockouts/{lockout['id']}/clear").json()["code"] == "FORBIDDEN"


def test_releasing_the_fleet_leaves_other_lock_outs(qapu, idle, restore):
    idle.owner.call("post", f"{idle.path}/lockouts", {"note": "Bearing"})
    restore()
    assert qapu.command("release_fleet") == "Pumps released: 1.\n"
    assert [lockout["note"] for lockout in idle.lockouts()] == ["Bearing"]


def test_staff_release_the_fleet_in_the_admin(idle, admin_client, restore):
    restore()
    submit(admin_client, "/admin/devices/device/release/")
    idle.order("start")
    assert idle.switched == ["start"]
