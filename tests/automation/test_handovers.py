"""A pump that a schedule has started is stopped, whoever loses it meanwhile and whichever device is swapped in."""

import pytest

from apps.automation.models import Automation
from apps.automation.tasks import run_due
from apps.commands.models import Command, Lockout
from tests.support import worker
from tests.support.packets import packet


@pytest.fixture
def helper(qapu, field, pump):
    """Someone whose schedules start the pump at 13:00 and 15:00, and stop it at 19:00. It is 13:00."""
    person = qapu.add_person((pump, "operator"))
    pump.schedule("start", by=person, kind="cron", cron="0 13,15 * * *")
    pump.schedule("stop", by=person, kind="cron", cron="0 19 * * *")
    field.run(minutes=60)
    return person


def revoke(pump, person, device):
    pump.owner.call("delete", f"{device.path}/authorities/{person.user.authorities.get().pk}")


def swap(qapu, pump):
    new = qapu.add_device()
    pump.owner.call("patch", pump.path, {"site": pump.owner.call("post", "/v1/sites", {"name": "Well"})["id"]})
    qapu.call("post", f"{pump.path}/replace", {"new_device_id": new.id})
    return new


def stops_for(device):
    return Command.objects.filter(device=device.id, command="stop").count()


@pytest.mark.parametrize("change", ["revoked", "transferred"])
def test_the_stop_goes_out_at_its_time_although_the_start_schedule_has_ended(qapu, field, pump, helper, change):
    if change == "revoked":
        revoke(pump, helper, pump)
    else:
        qapu.call("post", f"{pump.path}/transfer", {"user": qapu.add_person().user.pk})
    field.run(minutes=359)
    assert not Automation.objects.filter(command="start").exists()
    assert pump.received == ["start"]
    field.run(minutes=1)
    assert pump.received == ["start", "stop"]


def test_it_goes_out_although_the_last_start_never_left(field, pump, helper):
    pump.go_offline()
    for wait in (120, 10):
        field.run(minutes=wait)
    pump.listen()
    revoke(pump, helper, pump)
    for wait in (1, 229):
        field.run(minutes=wait)
    assert pump.received == ["start", "stop"]


def test_it_goes_out_although_it_was_refused_a_second_after_the_revocation(qapu, field, pump, helper):
    field.run(minutes=359, seconds=59)
    revoke(pump, helper, pump)
    qapu.clock.shift(2)
    run_due()
    field.run()
    assert pump.received == ["start", "stop"]


def test_after_a_swap_and_a_revocation_it_is_for_the_new_device(qapu, field, pump, helper):
    new = swap(qapu, pump)
    revoke(pump, helper, new)
    for wait in (1, 359):
        field.run(minutes=wait)
    assert stops_for(pump) == 0
    assert stops_for(new) == 1


def test_a_runs_stop_that_is_due_a_second_after_a_swap_is_for_the_new_device(qapu, field, pump):
    pump.schedule("start", kind="cron", cron="0 13 * * *", duration_sec=3600)
    field.run(minutes=60)
    field.run(minutes=59, seconds=59)
    new = swap(qapu, pump)
    field.run(seconds=2)
    assert stops_for(pump) == 0
    assert stops_for(new) == 1


def test_so_are_the_stop_and_lock_out_of_an_alarm_that_was_waiting_at_the_swap(qapu, field, pump):
    pump.watch(("IRMS_R", ">", 100), actions=[{"channel": "command", "command": "stop"}])
    qapu.accept(packet(pump.id, STATUS=15, IRMS_R=150), address=pump.address)
    worker.drain()
    new = swap(qapu, pump)
    field.run()
    assert Lockout.objects.get().device_id == new.id
    assert stops_for(new) == 1
