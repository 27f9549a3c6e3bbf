import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core.exceptions import ImproperlyConfigured

from apps.accounts.models import User
from apps.actions.models import StepRun
from apps.core.models import DeadLetter
from apps.notifications.channels import check_settings
from apps.notifications.models import Message, PushToken


def alarm(pump, channel, **step):
    pump.watch(("VRMS_R", ">", 250), name="Şanlıurfa", actions=[{"channel": channel, **step}])
    pump.send_status(VRMS_R=260)


def status():
    return Message.objects.get().status


def test_an_email_is_retried_with_the_same_id_until_the_server_takes_it(qapu, pump, mailbox):
    mailbox.refusals = ["451 Try later"]
    alarm(pump, "email")
    assert status() == "failed"
    assert Message.objects.get().error == "451 Try later"
    qapu.wait(seconds=5)
    (mail,) = mailbox.mails
    assert status() == "sent"
    assert mail["To"] == pump.owner.user.email
    assert mail["Subject"] == f"Şanlıurfa: {pump.id}"
    assert mail["Message-ID"].startswith(f"<{Message.objects.get().pk}.")


def test_an_address_that_the_server_rejects_is_a_dead_letter_at_once(pump, mailbox):
    mailbox.refusals = ["550 No such user"]
    alarm(pump, "email")
    assert status() == "failed"
    assert DeadLetter.objects.get().queue == "qapu.dlq.email"


def test_a_person_without_an_address_is_never_shown_as_notified(pump, mailbox):
    User.objects.update(email="")
    alarm(pump, "email")
    assert status() == "no_address"
    assert StepRun.objects.get().status == "skipped"
    assert mailbox.mails == []


@pytest.mark.parametrize(("channel", "address"), [("sms", "+905550000000"), ("chat", "12345")])
def test_sms_and_chat_go_through_the_operators_apprise_url(qapu, pump, web, settings, channel, address):
    setattr(settings, f"QAPU_{channel.upper()}_URL", f"json://127.0.0.1:{web.port}/send?:to={{to}}")
    check_settings()
    User.objects.update(phone="+905550000000", chat_id="12345")
    web.answer = lambda request: (500 if len(web.requests) == 1 else 200, b"", {})
    alarm(pump, channel)
    assert status() == "failed"
    qapu.wait(seconds=5)
    sent = json.loads(web.requests[-1].body)
    assert status() == "sent"
    assert sent["to"] == address
    assert "260 V" in sent["message"]


@pytest.fixture
def sms(pump, web, settings):
    settings.QAPU_SMS_URL = f"json://127.0.0.1:{web.port}/send?:to={{to}}"
    User.objects.update(phone="+905550000000")
    return lambda: [json.loads(request.body)["message"] for request in web.requests]


def test_an_sms_about_many_alarms_has_as_many_whole_lines_as_fit_and_counts_the_rest(pump, sms, settings):
    settings.QAPU_GATHER_SECONDS = 10
    for _ in range(20):
        pump.watch(("VRMS_R", ">", 250), actions=[{"channel": "sms"}])
    pump.send_status(VRMS_R=260)
    pump.qapu.wait(seconds=10)
    *lines, rest = sms()[0].splitlines()
    assert len(sms()[0]) < 620
    assert {line[-6:] for line in lines} == {"250 V."}
    assert rest == f"(+{20 - len(lines)})"


def test_a_person_gets_only_so_many_sms_a_day(qapu, pump, sms, settings):
    settings.QAPU_SMS_A_DAY = 2
    pump.watch(("VRMS_R", ">", 250), multi_trigger=True, actions=[{"channel": "sms"}])
    for wait in (1, 1, 1, 1440):
        qapu.wait(minutes=wait)
        pump.send_status(VRMS_R=260)
    statuses = list(Message.objects.order_by("id").values_list("status", flat=True))
    assert statuses == ["sent", "sent", "over_limit", "sent"]
    assert len(sms()) == 3


@pytest.fixture
def firebase(web, settings, tmp_path):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "project_id": "farm",
        "client_email": "qapu@farm.example",
        "private_key": key.decode(),
        "token_uri": f"{web.url}/token",
    }
    (tmp_path / "account.json").write_text(json.dumps(account))
    settings.QAPU_FCM_CREDENTIALS, settings.QAPU_FCM_URL = str(tmp_path / "account.json"), web.url
    web.trouble = {}

    def answer(request):
        if request.path == "/token":
            return 200, b'{"access_token": "granted", "expires_in": 3600}', {}
        return *web.trouble.pop(json.loads(request.body)["message"]["token"], (200, b"{}")), {}

    web.answer = answer
    return web


def test_push_reaches_each_phone_once_and_forgets_one_that_is_gone(qapu, pump, firebase):
    for token in ("well", "gone", "busy"):
        pump.owner.call("post", "/v1/push-tokens", {"token": token})
    firebase.trouble = {"gone": (404, b'{"error": {"details": [{"errorCode": "UNREGISTERED"}]}}'), "busy": (503, b"")}
    alarm(pump, "push")
    qapu.wait(seconds=5)

    pushes = [request for request in firebase.requests if request.path == "/v1/projects/farm/messages:send"]
    payloads = [json.loads(request.body)["message"] for request in pushes]
    assert sorted(payload["token"] for payload in payloads) == ["busy", "busy", "gone", "well"]
    assert status() == "sent"
    assert PushToken.objects.count() == 2
    assert pushes[0].headers["Authorization"] == "Bearer granted"
    assert payloads[0]["notification"]["title"] == f"Şanlıurfa: {pump.id}"
    assert payloads[0]["data"] == {
        "message_id": str(Message.objects.get().pk),
        "kind": "alarm",
        "count": "1",
        "device_id": pump.id,
        "alarm_id": str(pump.owner.rows("/v1/alarms")[0]["id"]),
    }


@pytest.mark.parametrize(
    ("refusal", "waits", "outcome"),
    [
        ((400, b"The registration token is not a valid FCM registration token"), [], ("no_address", 0, 1)),
        ((401, b"UNAUTHENTICATED THIRD_PARTY_AUTH_ERROR"), [60], ("failed", 1, 1)),
        ((401, b"UNAUTHENTICATED"), [5], ("sent", 1, 2)),
        ((429, b"QUOTA_EXCEEDED"), [59], ("failed", 1, 1)),
        ((429, b"QUOTA_EXCEEDED"), [59, 1], ("sent", 1, 1)),
    ],
    ids=["a bad token", "no APNs key", "a stale login", "over quota", "a minute after that"],
)
def test_push_does_what_firebases_refusal_calls_for(qapu, pump, firebase, refusal, waits, outcome):
    pump.owner.call("post", "/v1/push-tokens", {"token": "phone"})
    firebase.trouble = {"phone": refusal}
    alarm(pump, "push")
    for seconds in waits:
        qapu.wait(seconds=seconds)
    logins = sum(request.path == "/token" for request in firebase.requests)
    assert (status(), PushToken.objects.count(), logins) == outcome


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("QAPU_SMTP_URL", "mail.example"),
        ("QAPU_SMS_URL", "json://127.0.0.1"),
        ("QAPU_CHAT_URL", "pigeon://{to}"),
        ("QAPU_FCM_CREDENTIALS", "/none"),
    ],
)
def test_a_channel_that_is_set_up_wrongly_is_reported_at_the_start(settings, name, value):
    setattr(settings, name, value)
    with pytest.raises(ImproperlyConfigured, match=name):
        check_settings()


def test_a_webhook_is_retried_an_hour_later_with_the_same_id_and_bytes(qapu, pump, web):
    web.answer = lambda request: (503 if len(web.requests) == 1 else 204, b"", {})
    alarm(pump, "webhook", url=f"{web.url}/hook?a=1")
    assert StepRun.objects.get().status == "failed"
    qapu.wait(minutes=60)
    first, second = web.requests
    assert first.body == second.body
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"]
    assert first.path == "/hook?a=1"
    content = json.loads(first.body)
    assert content["type"] == "trigger"
    assert content["group_name"] == "Şanlıurfa"
    assert content["rules"][0]["value"] == 260
    assert StepRun.objects.get().status == "done"


def test_a_webhook_waits_as_long_as_its_server_asks(qapu, pump, web):
    web.answer = lambda request: (429, b"", {"Retry-After": "600"})
    alarm(pump, "webhook", url=web.url)
    calls = []
    for wait in (9, 1):
        qapu.wait(minutes=wait)
        calls.append(len(web.requests))
    assert calls == [1, 2]
