import msgspec
import pytest

from apps.accounts.models import Project
from apps.rules.transitions import State, Streak, combine
from tests.support.packets import minutes

OVER = {"variable": "VRMS_R", "operator": ">", "threshold": 250}


def play(device, volts, every=1):
    for index, value in enumerate(volts):
        device.report(minutes(index * every), VRMS_R=value)


def test_a_reset_threshold_keeps_a_wavering_value_to_one_alarm(device):
    device.watch(OVER | {"reset_threshold": 245})
    play(device, [251, 249, 251, 246, 244])
    assert device.alarms() == [("trigger", 0), ("reset", 4)]


def test_a_duration_survives_the_loss_of_redis(qapu, device):
    device.watch(OVER | {"duration_sec": 600})
    for minute in range(13):
        device.report(minutes(minute), VRMS_R=255)
        if minute == 6:
            qapu.wipe_redis()
    assert device.alarms() == [("trigger", 10)]


def test_a_long_gap_restarts_a_duration_but_does_not_end_an_alarm(device):
    device.watch(OVER | {"duration_sec": 600})
    for minute in (0, 180):
        device.report(minutes(minute), VRMS_R=255)
    assert device.alarms() == []
    for minute in (190, 400):
        device.report(minutes(minute), VRMS_R=255)
    assert device.alarms() == [("trigger", 190)]


def test_a_false_packet_restarts_a_duration_and_a_missing_value_does_not(device):
    device.watch(OVER | {"duration_sec": 120, "reset_threshold": 245})
    play(device, [255, 249, 255, None, 255])
    assert device.alarms() == [("trigger", 4)]


@pytest.mark.parametrize(
    ("verdicts", "outcomes"),
    [
        ([True, True], (True, True, False)),
        ([True, False], (False, True, False)),
        ([False, False], (False, False, True)),
        ([True, None], (None, True, False)),
        ([False, None], (False, None, None)),
        ([None], (None, None, None)),
    ],
)
def test_all_any_and_not_with_unknown_rules(verdicts, outcomes):
    assert tuple(combine(match_type, verdicts) for match_type in ("all", "any", "not")) == outcomes


def test_a_stored_streak_keeps_the_field_names_of_the_last_release():
    stored = b'{"streaks":{"7":{"since":1.0,"last":2.0,"holds":true,"has_held":true}}}'
    assert msgspec.json.decode(stored, type=State).streaks == {7: Streak(1, 2, is_met=True, was_met=True)}


def test_an_unknown_group_neither_triggers_nor_resets(device):
    device.watch(OVER)
    play(device, [None, 255, None, 255, 230])
    assert device.alarms() == [("trigger", 1), ("reset", 4)]


def test_multi_trigger_repeats_no_faster_than_the_cooldown(device):
    device.watch(OVER, multi_trigger=True, cooldown_sec=120)
    play(device, [255] * 5)
    assert device.alarms() == [("trigger", 0), ("trigger", 2), ("trigger", 4)]


def test_a_trigger_held_back_by_the_cooldown_fires_after_it_if_still_true(device):
    device.watch(OVER, cooldown_sec=300)
    play(device, [255, 230, 255, 230, 255, 255, 255])
    assert device.alarms() == [("trigger", 0), ("reset", 1), ("trigger", 5)]


@pytest.mark.parametrize("notify", [False, True])
def test_a_reset_is_always_recorded_and_announced_only_if_asked(qapu, device, notify):
    device.watch(OVER, notify_on_reset=notify)
    play(device, [255, 230])
    assert len(device.alarms()) == 2
    assert qapu.events("rule.reset")[0]["data"]["announce"] == notify


def test_an_event_records_every_rules_value_and_verdict(device):
    device.watch(OVER, ("vrms_imb", ">", 50), ("AT", "<", 0), match_type="any")
    device.send(VRMS=[260, 260, 260])
    (event,) = device.rule_events()
    assert [(rule["variable"], rule["value"], rule["verdict"]) for rule in event["rules"]] == [
        ("VRMS_R", 260, True),
        ("VRMS_IMB", 0, False),
        ("AT", None, None),
    ]


def test_groups_run_in_order_of_priority_and_an_inactive_one_does_not(device):
    for name, priority in (("second", 20), ("first", 10)):
        device.watch(OVER, name=name, priority=priority)
    device.watch(OVER, name="off", is_active=False)
    device.send(VRMS_R=255)
    assert [event["group_name"] for event in device.rule_events()] == ["first", "second"]


def test_a_group_watches_its_devices_its_project_or_all(qapu, device):
    project = Project.objects.create(name="Harran")
    member, outsider = qapu.add_device(project=project.pk), qapu.add_device()
    device.watch(OVER, name="own and project", project=project.pk)
    device.watch(OVER, name="all", all_devices=True)
    for each in (device, member, outsider):
        each.send(VRMS_R=255)
    assert [len(each.rule_events()) for each in (device, member, outsider)] == [2, 2, 1]


def test_a_rule_on_a_register_bit(device):
    device.watch({"kind": "bit", "variable": "STATUS", "bit": 5, "operator": "==", "threshold": 1})
    for minute, status in enumerate(["0F", "2F", "20", "1F"]):
        device.report(minutes(minute), STATUS=status)
    assert device.alarms() == [("trigger", 1), ("reset", 3)]


def test_a_window_rule_fires_at_the_packet_that_crosses_the_limit_even_within_a_batch(device):
    rule = {"kind": "statistic", "variable": "AE_DELTA", "statistic": "sum", "operator": ">"}
    device.watch(rule | {"period": "1d", "threshold": 25}, name="day")
    device.watch(rule | {"period": "1m", "threshold": 45}, name="month")
    device.upload((minutes(minute), {"AE_TOT": 10}) for minute in (-1460, -1450, -1440, -30, -20, -10, 0))
    names = [event["group_name"] for event in device.rule_events()]
    assert list(zip(names, device.alarms(), strict=True)) == [
        ("day", ("trigger", -1440)),
        ("day", ("reset", -30)),
        ("month", ("trigger", -20)),
        ("day", ("trigger", 0)),  # over half of the amount at -30 was yesterday's
    ]


@pytest.mark.parametrize("at_once", [True, False])
def test_window_rules_weigh_means_by_time_and_know_no_share_of_a_later_packet(device, at_once):
    statistic = {"kind": "statistic", "operator": ">", "period": "1m"}
    device.watch(statistic | {"variable": "P_TOT", "statistic": "mean", "threshold": 20}, name="mean")
    hot = {"variable": "AT", "operator": ">", "threshold": 0}
    device.watch(statistic | {"variable": "AE_DELTA", "statistic": "sum", "threshold": 50}, hot, name="sum")
    readings = [
        (minutes(-780), {"AE_TOT": 1, "AT": 1}),
        (minutes(-715), {"AT": 1}),
        (minutes(-710), {"AE_TOT": 70, "AT": 1}),  # 60 of them before midnight
        *((minutes(minute), {"P_TOT": watts}) for minute, watts in [(-90, 0), (-30, 0), (-20, 70), (-10, 70), (0, 70)]),
    ]
    for some in [readings] if at_once else ([reading] for reading in readings):
        device.upload(some)
    assert device.alarms() == [("trigger", -710), ("trigger", 0)]


def test_nobody_is_to_be_notified_while_the_groups_publish_bit_is_clear(qapu, device):
    device.watch(OVER, publish_bit=3, multi_trigger=True)
    for minute, register in enumerate([{}, {"PUBLISH": 7}, {}, {"PUBLISH": 8}]):
        device.report(minutes(minute), VRMS_R=255, **register)
    flags = [(event["data"]["act"], not event["data"]["masked"]) for event in qapu.events("rule.triggered")]
    assert flags == [(True, True), (True, False), (True, False), (True, True)]


def test_a_gap_also_restarts_a_duration_that_had_been_met(device):
    device.watch(OVER | {"duration_sec": 600}, ("WPOUT", "<", 1))
    for minute, pressure in [(0, 5), (10, 5), (3000, 0), (3010, 0)]:
        device.report(minutes(minute), VRMS_R=255, WPOUT=pressure)
    assert device.alarms() == [("trigger", 3010)]


@pytest.mark.parametrize(("operator", "triggers_at"), [("<=", 1), ("<", 2), ("!=", 0), ("==", 1)])
def test_an_operator_means_what_it_says_at_its_threshold(device, operator, triggers_at):
    device.watch(("VRMS_R", operator, 230))
    play(device, [231, 230, 229])
    assert device.alarms()[0] == ("trigger", triggers_at)


def test_a_rule_may_allow_a_longer_gap(device):
    device.watch(OVER | {"duration_sec": 600, "max_gap_sec": 4 * 3600})
    play(device, [255, 255], every=180)
    assert device.alarms() == [("trigger", 180)]


def test_an_event_lists_a_groups_rules_by_priority(device):
    device.watch(OVER | {"priority": 9}, OVER | {"threshold": 240, "priority": 1})
    play(device, [255])
    assert [rule["threshold"] for rule in device.rule_events()[0]["rules"]] == [240, 250]


def test_a_plain_water_pressure_can_be_watched_before_any_device_has_sent_it(device):
    device.watch(("WP", "<", 1))
    device.send(WP=0.5)
    assert device.alarms() == [("trigger", 0)]
