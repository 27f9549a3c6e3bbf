import json

import pytest
from django.core.exceptions import ImproperlyConfigured

from apps.accounts.models import User
from apps.actions.models import StepRun
from apps.notifications.channels import check_settings
from apps.notifications.models import Message


def alarm(pump, channel, **step):
    pump.watch(("VRMS_R", ">", 250), name="Şanlıurfa", actions=[{"channel": channel, **step}])
    pump.send_status(VRMS_R=260)


def status():
    return Message.objects.get().status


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


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("QAPU_SMTP_URL", "mail.example"),
        ("QAPU_SMS_URL", "json://127.0.0.1"),
        ("QAPU_SMS_URL", "netgsm://8500000000@QAPU"),
        ("QAPU_SMS_URL", "vonage://key:secret@QAPU?endpoint=ftp://127.0.0.1"),
        ("QAPU_CHAT_URL", "pigeon://{to}"),
        ("QAPU_FCM_CREDENTIALS", "/none"),
    ],
)
def test_a_channel_that_is_set_up_wrongly_is_reported_at_the_start(settings, name, value):
    setattr(settings, name, value)
    with pytest.raises(ImproperlyConfigured, match=name):
        check_settings()


@pytest.mark.parametrize(
    ("status_code", "reply", "outcome"),
    [
        (200, {"ok": True, "result": {"message_id": 1}}, "sent"),
        (403, {"ok": False, "error_code": 403, "description": "Forbidden: bot was blocked by the user"}, "failed"),
    ],
)
def test_telegram_gets_a_persons_text_as_text(pump, web, settings, monkeypatch, status_code, reply, outcome):
    monkeypatch.setattr("apprise.plugins.telegram.NotifyTelegram.notify_url", f"{web.url}/bot")
    settings.QAPU_CHAT_URL = "tgram://123456789:abcdefg_hijklmnop/{to}"
    User.objects.update(chat_id="12345")
    web.answer = lambda request: (status_code, json.dumps(reply).encode(), {})
    alarm(pump, "chat", text="<b>{alarm}")
    assert json.loads(web.requests[0].body)["text"] == "&lt;b&gt;Şanlıurfa"
    assert status() == outcome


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
