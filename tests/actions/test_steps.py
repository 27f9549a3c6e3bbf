import pytest

from apps.actions.models import Step, StepRun
from apps.core import outbox, sql
from apps.core.models import DeadLetter, OutboxMessage
from apps.notifications.models import Message, MessageTemplate
from tests.support import worker
from tests.support.field import OFF
from tests.support.packets import minutes, packet
from tests.support.traps import trap

OVER = {"variable": "VRMS_R", "operator": ">", "threshold": 250, "reset_threshold": 245}
INBOX, EMAIL, STOP = {"channel": "inbox"}, {"channel": "email"}, {"channel": "command", "command": "stop"}


def kinds(person):
    return [message["kind"] for message in person.inbox()]


def test_a_message_says_which_device_what_value_which_limit_and_when_in_each_ones_language(qapu, field):
    pump = field.add_pump(name="Kuyu 3", time_zone="Europe/Berlin")
    turk = qapu.add_person((pump, "viewer"), language="tr")
    pump.watch(OVER, ("VRMS_S", ">", 250), name="High", match_type="any", actions=[INBOX | {"recipients": "everyone"}])
    pump.send_status(VRMS=[256.34, 230])
    assert [(message["title"], message["body"]) for person in (pump.owner, turk) for message in person.inbox()] == [
        (
            f"High: Kuyu 3 ({pump.id})",
            f"Kuyu 3 ({pump.id}), 2026-07-14 11:00: High. Voltage (phase R) 256.34 V, limit > 250 V.",
        ),
        (
            f"High: Kuyu 3 ({pump.id})",
            f"Kuyu 3 ({pump.id}), 14.07.2026 11:00: High. Gerilim (R fazı) 256,34 V, sınır > 250 V.",
        ),
    ]


def test_a_group_without_steps_notifies_the_owner_and_shows_which_channels_are_not_configured(pump):
    pump.watch(OVER)
    pump.send_status(VRMS_R=260)
    steps = pump.owner.rows("/v1/alarms")[0]["steps"]
    assert [(step["channel"], step["status"], step["messages"]) for step in steps] == [
        ("inbox", "done", ["sent"]),
        ("push", "skipped", ["not_configured"]),
        ("email", "skipped", ["not_configured"]),
    ]
    assert {channel["name"] for channel in pump.owner.rows("/v1/channels") if channel["state"] == "ready"} == {"inbox"}


def test_steps_run_in_order_and_once_although_the_event_comes_twice(qapu, field, pump):
    pump.watch(OVER, actions=[INBOX, STOP, INBOX | {"recipients": "operators"}])
    qapu.accept(packet(pump.id, VRMS_R=260), address=pump.address)
    worker.drain()
    copy = OutboxMessage.objects.get()
    copy.pk = None
    copy.save()
    field.run()
    assert [event["data"]["run_id"] for event in qapu.events("action.execute.requested")] == [
        r.pk for r in StepRun.objects.all()
    ]
    assert [run.channel for run in StepRun.objects.all()] == ["inbox", "command", "inbox"]
    assert pump.received == ["stop"]
    (message,) = pump.owner.inbox()
    assert len(message["notices"]) == 1
    assert "is being stopped" in message["body"]


def test_the_owner_is_notified_of_a_stop_although_the_groups_only_message_has_no_mail_server(pump):
    pump.watch(OVER, actions=[STOP, EMAIL])
    pump.send_status(VRMS_R=260)
    assert "is being stopped" in pump.owner.inbox()[0]["body"]


def test_a_stop_waits_for_no_alarms_messages(qapu, field, pump):
    others = [field.add_pump() for _ in range(3)]
    for each in (*others, pump):
        each.watch(OVER, actions=[STOP if each is pump else INBOX])
    qapu.upload([packet(each.id, VRMS_R=260) for each in (*others, pump)])
    worker.drain()
    assert pump.statuses() == [("stop", "queued")]
    assert not Message.objects.exists()


def test_a_step_that_fails_holds_up_no_other_and_has_its_own_retries_and_dead_letter(qapu, field, pump):
    pump.watch(OVER, actions=[INBOX, STOP])
    with trap(sql.execute, "notices", "true"):
        pump.send_status(VRMS_R=260)
        field.run()
        assert pump.received == ["stop"]
        pump.send_status(OFF)
        for _ in range(outbox.RETRIES.max_retries):
            qapu.wait(minutes=30)
    assert DeadLetter.objects.get().queue == "qapu.dlq.action"
    assert StepRun.objects.first().status == "failed"
    outbox.replay(DeadLetter.objects.all())
    field.run()
    assert kinds(pump.owner) == ["alarm"]
    assert pump.received == ["stop"]


@pytest.mark.parametrize("announce", [True, False])
def test_a_reset_runs_its_own_steps_and_is_announced_if_the_group_says_so(field, pump, announce):
    pump.watch(
        OVER, notify_on_reset=announce, actions=[INBOX, {"channel": "command", "command": "report", "on": "reset"}]
    )
    for volts in (260, 230):
        pump.send_status(VRMS_R=volts)
        field.run(minutes=1)
    assert kinds(pump.owner) == (["alarm", "reset"] if announce else ["alarm"])
    assert pump.received == ["report"]
    assert len(pump.owner.rows("/v1/alarms")) == 1
    assert pump.owner.rows("/v1/alarms", open=True) == []


def test_a_historical_trigger_notifies_nobody_until_a_live_packet_confirms_it(qapu, pump):
    pump.watch(OVER)
    qapu.wait(minutes=60)
    pump.send_status(time=minutes(10), VRMS_R=260)
    assert pump.owner.inbox() == []
    pump.send_status(VRMS_R=261)
    assert "261 V" in pump.owner.inbox()[0]["body"]


@pytest.mark.parametrize(("steps", "is_notified"), [([INBOX], False), ([INBOX, STOP], True)])
def test_a_clear_publish_bit_silences_an_alarm_unless_it_stopped_the_pump(pump, steps, is_notified):
    pump.watch(OVER, publish_bit=4, actions=steps)
    pump.send_status(VRMS_R=260, PUBLISH=0)
    assert bool(pump.owner.inbox()) == is_notified


@pytest.mark.parametrize(
    ("meanwhile", "goes_on"),
    [("nothing", True), ("acknowledged", False), ("reset", False), ("stopped and reset", True)],
)
def test_an_alarm_that_nobody_acknowledges_goes_on_to_a_second_recipient(qapu, pump, meanwhile, goes_on):
    second = qapu.add_person((pump, "viewer"))
    steps = [INBOX, INBOX | {"user": second.user.pk, "unacknowledged_sec": 120}]
    if "stopped" in meanwhile:
        steps.append(STOP)
    pump.watch(OVER, actions=steps, multi_trigger=True)
    for volts in (260, 261):
        pump.send_status(VRMS_R=volts)
    path = f"/v1/alarms/{pump.owner.rows('/v1/alarms')[0]['id']}/acknowledge"
    assert second.api.post(path).status_code == 403
    if meanwhile == "acknowledged":
        assert pump.owner.call("post", path)["acknowledged_by"] == pump.owner.user.pk
    elif "reset" in meanwhile:
        pump.send_status(VRMS_R=230)
    qapu.wait(seconds=119)
    assert second.inbox() == []
    qapu.wait(seconds=1)
    expected = [("escalation", 1)] if goes_on else []
    assert [(message["kind"], len(message["notices"])) for message in second.inbox()] == expected


def test_a_step_that_is_deleted_while_it_waits_is_skipped_and_not_taken_for_a_default_one(qapu, pump):
    pump.watch(OVER, actions=[INBOX | {"unacknowledged_sec": 60}])
    pump.send_status(VRMS_R=260)
    Step.objects.all().delete()
    qapu.wait(seconds=60)
    assert StepRun.objects.get().detail == "The step was deleted."
    assert pump.owner.inbox() == []


def test_a_named_recipient_who_may_not_see_the_device_is_not_notified(qapu, pump):
    outsider = qapu.add_person()
    pump.watch(OVER, actions=[INBOX | {"user": outsider.user.pk}])
    pump.send_status(VRMS_R=260)
    assert outsider.inbox() == []
    assert StepRun.objects.get().status == "skipped"


def test_a_power_cut_at_fifty_pumps_is_one_message_on_each_channel(qapu, mailbox, settings):
    settings.QAPU_GATHER_SECONDS = 10
    pumps = [qapu.add_device() for _ in range(50)]
    owner = qapu.add_person(*((pump, "owner") for pump in pumps))
    qapu.call("post", "/v1/rule-templates/lost_phase", {"devices": [pump.id for pump in pumps]})
    for first in range(0, 50, 10):
        qapu.upload(packet(pump.id, STATUS=0) for pump in pumps[first : first + 10])
        qapu.work()
        qapu.wait(seconds=8)
    assert mailbox.mails == []
    qapu.wait(seconds=2)
    (message,), (mail,) = owner.inbox(), mailbox.mails
    assert message["title"] == "50 alarms"
    assert mail["Subject"] == "50 alarms"
    assert all(pump.id in mail.get_content() and pump.id in message["body"] for pump in pumps)


def test_a_steady_trickle_of_alarms_does_not_hold_a_message_back_for_ever(qapu, pump, mailbox, settings):
    settings.QAPU_GATHER_SECONDS = 10
    pump.watch(OVER, multi_trigger=True, actions=[EMAIL])
    for _ in range(7):
        pump.send_status(VRMS_R=260)
        qapu.wait(seconds=9)
    assert len(mailbox.mails) == 1


def test_an_inbox_message_that_has_been_read_takes_no_more_notices(qapu, pump):
    pump.watch(OVER, multi_trigger=True)
    pump.send_status(VRMS_R=260)
    assert pump.owner.call("post", f"/v1/inbox/{pump.owner.inbox()[0]['id']}/read")["read_time"]
    pump.send_status(VRMS_R=261)
    assert [message["read_time"] is None for message in pump.owner.inbox()] == [False, True]


def test_a_step_may_have_its_own_wording_and_users_text_stays_text(field, mailbox):
    pump = field.add_pump(name="{time}\r\nBcc: x@example.com <b>")
    pump.watch(OVER, actions=[EMAIL | {"text": "{{!}} {device}"}])
    pump.send_status(VRMS_R=260)
    (mail,) = mailbox.mails
    assert mail["Bcc"] is None
    assert mail.get_content_type() == "text/plain"
    assert "{time}  Bcc" in mail["Subject"]
    assert mail.get_content().startswith("{!} {time}")


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (INBOX | {"text": "{device.__class__}"}, "is not a field"),
        (INBOX | {"text": "{time:>999999999}"}, "is not a field"),
        (INBOX | {"text": "{device"}, "brace"),
        (INBOX | {"url": "https://example.com"}, "no use for this"),
        (STOP | {"unacknowledged_sec": 5}, "no use for this"),
        (STOP | {"parameters": {"X": 1}}, "takes no parameters"),
        ({"channel": "command", "command": "burn"}, "Only Qapu itself"),
        ({"channel": "command", "command": "fly"}, "no command"),
        ({"channel": "command"}, "needs this"),
        ({"channel": "webhook", "url": "ftp://example.com"}, "starts with http"),
        ({"channel": "webhook", "url": "http://127.0.0.1/"}, "not a public address"),
        ({"channel": "webhook", "url": "http://xn--/"}, "not a URL"),
        ({"channel": "webhook", "url": "http://a..b/"}, "and a host"),
        ({"channel": "pigeon"}, "not a valid choice"),
    ],
)
def test_a_bad_step_is_refused_on_save(qapu, device, step, cause):
    response = qapu.api.post(
        "/v1/rule-groups", {"name": "x", "devices": [device.id], "rules": [OVER], "actions": [step]}
    )
    assert response.status_code == 400, response.text
    assert cause in response.json()["message"]


def test_the_operators_wording_is_used_and_one_that_does_not_render_is_refused(pump, admin_client):
    path = f"/admin/notifications/messagetemplate/{MessageTemplate.objects.get(kind='alarm', language='en').pk}/change/"
    form = {"title": "Look: {alarm}", "body": "{readings}", "title_of_many": "{count}"}
    assert "is not a field" in admin_client.post(path, form | {"body": "{valu}"}).text
    admin_client.post(path, form)
    pump.watch(OVER)
    pump.send_status(VRMS_R=260)
    assert Message.objects.get(channel="inbox").title == "Look: alarm"
