import pytest

from apps.accounts.models import SYSTEM_ID, User
from apps.commands import queueing
from apps.commands.models import CommandType, Source
from apps.commands.safety import Refused
from apps.devices.models import Device, Sim
from tests.support.field import OFF, RUNS
from tests.support.packets import minutes, packet

STOP, START = ({"channel": "command", "command": name} for name in ("stop", "start"))


def clear(pump, by=None):
    return (by or pump.owner).api.post(f"{pump.path}/lockouts/{pump.lockouts()[0]['id']}/clear").status_code


def test_after_start_then_stop_while_unreachable_only_the_stop_arrives(field, pump):
    pump.go_offline()
    for command in ("start", "stop"):
        pump.ask(command)
        field.run()
    field.run(minutes=3 * 1440)
    assert pump.statuses() == [("start", "superseded"), ("stop", "queued")]
    pump.listen()
    pump.send_status()
    field.run()
    assert pump.received == ["stop"]


def test_a_later_start_replaces_a_stop_that_waits(field, pump):
    for command in ("stop", "start"):
        pump.ask(command)
    field.run()
    assert pump.statuses() == [("stop", "superseded"), ("start", "acked")]
    assert pump.received == ["start"]


def test_a_waiting_stop_ends_when_the_pump_reports_that_it_is_off_but_not_on_an_old_report(field, pump):
    pump.go_offline()
    field.run(minutes=10)
    pump.ask("stop")
    pump.send_status(OFF, minutes(5))
    assert pump.statuses() == [("stop", "queued")]
    field.qapu.wait(seconds=2)
    pump.send_status(OFF)
    assert pump.statuses() == [("stop", "superseded")]
    assert pump.commands()[0]["reason"] == "PUMP_STANDS"


def test_a_stop_still_goes_if_the_pump_is_off_only_because_a_start_has_not_acted_yet(field):
    pump = field.add_pump(OFF)
    pump.ask("start")
    field.run(seconds=1)
    pump.ask("stop")
    pump.send_status(OFF)
    field.run()
    assert pump.received == ["start", "stop"]


def test_the_owner_is_notified_once_of_a_stop_that_cannot_be_delivered(qapu, field, pump):
    pump.go_offline()
    pump.ask("stop", by=qapu)
    for _ in range(4):
        field.run(minutes=3)
    (message,) = pump.owner.inbox()
    assert len(message["notices"]) == 1
    assert "could not be reached" in message["body"]


@pytest.mark.parametrize(("command", "before", "after"), [("stop", RUNS, OFF), ("start", OFF, RUNS)])
@pytest.mark.parametrize("follows", [True, False])
def test_the_owner_is_notified_if_the_pump_does_not_follow(qapu, field, command, before, after, follows):
    pump = field.add_pump(before)
    pump.ask(command, by=qapu.add_person((pump, "operator")))
    field.run()
    field.run(seconds=5)
    pump.send_status(after if follows else before)
    field.run(minutes=3)
    assert pump.commands()[0]["followed"] is follows
    warnings = ["has not reported that it followed" in message["body"] for message in pump.owner.inbox()]
    assert warnings == ([] if follows else [True])


def test_a_stop_to_an_idle_pump_needs_no_report_and_starts_no_rest(field):
    pump = field.add_pump(OFF)
    pump.ask("stop")
    field.run()
    assert pump.row()["may_start_at"] is None
    field.run(minutes=3)
    assert pump.commands()[0]["followed"] is True
    assert pump.owner.inbox() == []


@pytest.mark.parametrize("how", ["by a command", "by itself"])
def test_a_pump_that_has_stopped_rests(field, how):
    pump = field.add_pump(rest_sec=600)
    field.run(seconds=1)
    if how == "by a command":
        pump.ask("stop")
    else:
        pump.send_status(OFF)
    field.run()
    field.run(seconds=599)
    assert pump.refusal("start") == "RESTING"
    field.run(seconds=1)
    assert pump.refusal("start") is None


def test_an_alarms_stop_locks_out_every_start_until_a_person_clears_it(qapu, field, pump):
    pump.watch(("IRMS_R", ">", 100), actions=[STOP])
    pump.schedule("start", kind="cron", cron="30,45 12 * * *")
    pump.send_status(IRMS_R=150)
    field.run(seconds=1)
    pump.send_status(OFF, IRMS_R=0)
    field.run(minutes=30)
    assert pump.alarms()[-1][0] == "reset"
    assert pump.received == ["stop"]
    assert pump.refusal("start", qapu) == "LOCKED_OUT"
    assert "The pump is locked out." in pump.owner.inbox()[-1]["body"]
    assert clear(pump, qapu.add_person((pump, "viewer"))) == 403
    assert clear(pump) == 200
    field.run(minutes=15)
    assert pump.received == ["stop", "start"]


def test_a_six_hour_old_over_current_stops_no_pump_and_a_clock_that_is_behind_does(field):
    late, behind = (field.add_pump() for _ in range(2))
    for each in (late, behind):
        each.watch(("IRMS_R", ">", 100), actions=[STOP])
    field.run(minutes=400)
    late.send_status(time=minutes(40), IRMS_R=150)
    for step, amps in enumerate([50, 50, 50, 150]):
        behind.send_status(time=minutes(400 + 10 * step - 180), IRMS_R=amps)
        field.run(minutes=10)
    assert len(late.alarms()) == 1
    assert late.commands() == []
    assert behind.received == ["stop"]


@pytest.mark.parametrize("change", ["a maintenance lock", "its author's rights end", "the device is made inactive"])
def test_a_waiting_start_is_checked_again_when_it_is_sent(field, pump, change):
    pump.ask("start")
    if change.startswith("a "):
        pump.owner.call("post", f"{pump.path}/lockouts", {"note": "New bearings"})
    elif change.startswith("its"):
        pump.owner.user.authorities.all().delete()
    else:
        pump.change(is_active=False)
    field.run()
    assert pump.statuses() == [("start", "failed")]
    assert pump.received == []


def test_a_change_of_sim_locks_the_pump_out_until_staff_confirm_it(qapu, field, pump):
    for iccid in ("899001000000000111", "899001000000000222"):
        assert pump.lockouts() == []
        pump.send_status(iot={"ICCID": iccid}, AT=int(iccid[-1]))
    assert pump.refusal("start") == "LOCKED_OUT"
    assert clear(pump) == 403
    assert clear(pump, qapu) == 200
    assert pump.refusal("start") is None


def test_a_burn_needs_an_idle_pump_and_locks_it_out_until_the_new_version_reports(field, pump):
    def burn():
        system = User.objects.get(pk=SYSTEM_ID)
        queueing.request(Device.objects.get(), CommandType.objects.get(pk="burn"), system, Source.SYSTEM)

    pump.send_status(info={"Firmware": "5"}, AT=1)
    with pytest.raises(Refused, match="PUMP_RUNNING"):
        burn()
    pump.send_status(OFF, info={"Firmware": "5"})
    burn()
    field.run(minutes=6)
    assert pump.received == ["burn"]
    assert pump.refusal("start") == "LOCKED_OUT"
    pump.send_status(OFF, info={"Firmware": "6"}, AT=2)
    assert pump.refusal("start") is None


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_rule_starts_a_pump_only_where_staff_allow_it(field, is_allowed):
    pump = field.add_pump(OFF, rules_may_start=is_allowed)
    pump.watch(("WL", "<", 1), actions=[START])
    pump.send_status(OFF, WL=0.5)
    field.run()
    assert pump.received == (["start"] if is_allowed else [])
    assert len(pump.owner.inbox()) == (0 if is_allowed else 1)


def test_a_rules_messages_have_their_authors_rights_of_the_moment_but_its_stop_needs_none(field, pump, admin_user):
    pump.watch(("IRMS_R", ">", 100), actions=[STOP, {"channel": "inbox"}])
    User.objects.filter(pk=admin_user.pk).update(is_staff=False)
    pump.send_status(IRMS_R=150)
    field.run()
    (alarm,) = pump.owner.rows("/v1/alarms")
    assert pump.received == ["stop"]
    assert [step["status"] for step in alarm["steps"][:2]] == ["done", "refused"]
    assert [message["kind"] for message in pump.owner.inbox()] == ["alarm"]


def test_an_owner_and_an_operator_may_command_a_viewer_may_not_and_an_outsider_sees_nothing(qapu, pump):
    people = [pump.owner, qapu.add_person((pump, "operator")), qapu.add_person((pump, "viewer")), qapu.add_person()]
    assert [pump.ask("ping", by=person).status_code for person in people] == [201, 201, 403, 404]


def test_a_stop_without_an_answer_is_not_repeated_once_the_pump_has_reported_that_it_is_off(field, pump):
    pump.answer = "hold"
    pump.ask("stop")
    field.run(seconds=1)
    pump.send_status(OFF)
    field.sender.calls[pump.id].deadline = 0
    for _ in range(2):
        field.run(seconds=5)
    assert pump.received == ["stop"]
    assert pump.commands()[0]["reason"] == "PUMP_STANDS"


def test_a_pump_that_was_started_by_hand_and_ignores_a_stop_is_reported(field):
    pump = field.add_pump(OFF)
    pump.ask("stop")
    field.qapu.wait(seconds=1)
    pump.send_status(RUNS)
    field.run(seconds=1)
    field.run(minutes=3)
    assert pump.commands()[0]["followed"] is False
    assert len(pump.owner.inbox()) == 1


@pytest.mark.parametrize("is_reachable", [True, False])
def test_stop_after_stop_does_not_put_off_notifying_the_owner(field, pump, is_reachable):
    if not is_reachable:
        pump.go_offline()
    for _ in range(4):
        pump.ask("stop")
        field.run(minutes=1)
    assert [message["kind"] for message in pump.owner.inbox()] == ["command"]


@pytest.mark.parametrize("wait", [1, 6])
def test_a_rules_start_that_was_delayed_does_not_undo_a_later_stop(qapu, field, clock, wait):
    pump = field.add_pump(rules_may_start=True)
    pump.watch(("WL", "<", 1), actions=[START])
    qapu.accept(packet(pump.id, WL=0), address=pump.address)
    qapu.settle()
    clock.shift(wait * 60)
    pump.ask("stop")
    field.run()
    assert pump.received == ["stop"]


def test_sims_that_are_swapped_behind_a_proxy_lock_both_pumps_out(qapu, field, settings):
    pumps = [field.add_pump(), field.add_pump()]
    sims = [Sim.objects.create(iccid=f"89900100000000000{n}", static_ip=p.address).pk for n, p in enumerate(pumps)]
    tokens = [qapu.command("token", "issue", pump.id).strip() for pump in pumps]
    settings.QAPU_DEVICE_NETWORKS = []
    for minute, order in [(1, sims), (2, sims[::-1])]:
        for pump, sim, token in zip(pumps, order, tokens, strict=True):
            qapu.accept(packet(pump.id, minutes(minute), iot={"ICCID": sim}), address="127.9.9.9", token=token)
            qapu.settle()
    assert [pump.refusal("start") for pump in pumps] == ["LOCKED_OUT"] * 2


def test_a_pump_whose_sim_turns_up_elsewhere_is_locked_out(qapu, pump):
    pump.send_status(iot={"ICCID": "899001000000000111"}, AT=1)
    qapu.add_device().send(minutes(1), iot={"ICCID": "899001000000000111"})
    assert pump.refusal("start") == "LOCKED_OUT"
