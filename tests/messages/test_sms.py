from contextlib import ExitStack
from ipaddress import ip_network

import pytest

from apps.accounts.models import User
from apps.core.envelope import Fault
from apps.core.models import DeadLetter
from apps.notifications import segments
from apps.notifications.channels import check_settings, sms
from apps.notifications.channels.sms_providers import Account
from apps.notifications.models import Message
from tests.support.providers import Netgsm, Twilio, Vonage

NUMBER = "+905550000000"


@pytest.fixture
def use(settings):
    settings.QAPU_OUTBOUND_NETWORKS = [ip_network("127.0.0.1/32")]
    with ExitStack() as stack:

        def start(provider):
            server = stack.enter_context(provider())
            settings.QAPU_SMS_URL = server.setting
            check_settings()
            return server

        yield start


@pytest.mark.parametrize("provider", [Netgsm, Twilio, Vonage])
@pytest.mark.parametrize(
    ("number", "text"), [(NUMBER, "Şanlıurfa: güç & ışık +1"), ("+4915112345678", "Well 3"), (NUMBER, "Göl")]
)
def test_a_text_reaches_the_provider_as_it_was_written(use, provider, number, text):
    server = use(provider)
    sms.send(number, text)
    assert server.texts == [(number, text)]


def test_a_text_goes_as_unicode_only_if_its_letters_need_that(use):
    vonage = use(Vonage)
    sms.send(NUMBER, "“Well 3” pumped 40 m³")
    assert vonage.texts == [(NUMBER, '"Well 3" pumped 40 m3')]
    assert b"type=text" in vonage.requests[0].body


@pytest.mark.parametrize(
    ("provider", "refusal", "said", "is_retried"),
    [
        (Vonage, Vonage.error("1", "Throughput Rate Exceeded"), "code 1. Throughput Rate Exceeded", True),
        (Vonage, Vonage.error("4", "Bad Credentials"), "code 4. Bad Credentials", False),
        (Vonage, Vonage.error("9", "Quota Exceeded - rejected"), "code 9. Quota Exceeded", True),
        (Vonage, (200, {"messages": [{"status": "0"}] * 50 + [{"status": "7"}]}), "code 7.", False),
        (Vonage, (200, {"messages": []}), "did not say whether", True),
        (Vonage, Vonage.error("6", "Cannot send 'Code 123456'"), "Cannot send 'Code ***'", False),
        (Netgsm, Netgsm.error("30"), "code 30. The user or password is wrong", False),
        (Netgsm, Netgsm.error("85"), "code 85.", True),
        (Netgsm, (200, {"code": "40"}), "code 40. The account has no such sender name.", False),
        (Netgsm, (200, b"<html>Code 123456</html>"), "did not say whether", True),
        (Netgsm, (403, b"Code 123456"), "answered 403", False),
        (Twilio, Twilio.error(400, 21211, f"The 'To' number {NUMBER} is not valid."), "number +*** is", False),
        (Twilio, Twilio.error(401, 20003, "Authenticate"), "code 20003. Authenticate", False),
        (Twilio, Twilio.error(429, 20429, "Too Many Requests"), "answered 429", True),
        (Twilio, Twilio.error(500, 20500, "An internal server error has occurred"), "answered 500", True),
        (Twilio, (201, {"status": "failed", "error_code": 30001}), "code 30001.", False),
    ],
)
def test_a_refusal_says_why_without_the_text_and_is_retried_if_it_may_pass(use, provider, refusal, said, is_retried):
    use(provider).refusals = [refusal]
    with pytest.raises(Fault) as raised:
        sms.send(NUMBER, "Code 123456")
    assert said in raised.value.error.message
    assert "123456" not in raised.value.error.message
    assert raised.value.error.retryable == is_retried


def test_a_refusal_inside_a_200_is_not_recorded_as_sent(qapu, use, tell):
    vonage = use(Vonage)
    vonage.refusals = [Vonage.error("1", "Throughput Rate Exceeded")]
    assert tell("sms").status == "failed"
    qapu.wait(seconds=5)
    assert Message.objects.get().status == "sent"
    assert vonage.texts == [(NUMBER, "Şanlıurfa")]


def test_a_wrong_password_is_a_dead_letter_at_once(netgsm, settings, tell):
    settings.QAPU_SMS_URL = netgsm.setting.replace("p%40ss", "wrong")
    assert tell("sms").error.startswith("Netgsm refused the message with code 30.")
    assert DeadLetter.objects.get().queue == "qapu.dlq.sms"


@pytest.mark.parametrize(
    "url",
    [
        "nexmo://key:s%2Fecret@+1 (500) 555-0006/{to}",
        "vonage://_?key=key&secret=s/ecret&from=+15005550006&to={to}",
        "twilio://15005550006/{to}?sid=key&token=s%2Fecret",
    ],
)
def test_an_account_can_be_written_in_each_of_apprises_ways(url):
    account = Account.parse(url)
    assert (account.user, account.password, account.sender) == ("key", "s/ecret", "15005550006")


@pytest.mark.parametrize(
    ("text", "usual", "at_netgsm"),
    [
        ("a" * 155, 1, 1),
        ("ü" * 160, 1, 2),
        ("a" * 161, 2, 2),
        ("a" * 307, 3, 3),
        ("€" * 80, 1, 2),
        ("€" * 153, 3, 3),
        ("ş" + "a" * 69, 1, 1),
        ("ş" + "a" * 70, 2, 1),
        ("ş" + "a" * 148, 3, 1),
        ("ş" + "a" * 149, 3, 2),
        ("💧" * 36, 2, 1),
    ],
    ids=lambda value: f"{value[0]}{len(value)}" if isinstance(value, str) else None,
)
def test_segments_are_counted_by_alphabet(text, usual, at_netgsm):
    assert segments.count(text) == usual
    assert segments.count_at_netgsm(text) == at_netgsm


def test_the_daily_limit_counts_segments(qapu, use, tell, settings):
    vonage = use(Vonage)
    settings.QAPU_SMS_A_DAY = 4
    messages = [tell("sms", text) for text in ("ş" * 150, "ş" * 100, "short", "short")]
    assert [message.status for message in messages] == ["sent", "over_limit", "sent", "over_limit"]
    assert [message.segments for message in messages] == [3, None, 1, None]
    assert len(vonage.texts) == 2
    qapu.wait(minutes=1440)
    assert tell("sms").status == "sent"


def test_a_long_text_is_cut_to_what_the_provider_takes(netgsm, tell):
    message = tell("sms", "ş" * 1000)
    assert message.status == "sent"
    assert message.segments == 6


def test_an_sms_about_many_alarms_has_as_many_whole_lines_as_fit_and_counts_the_rest(pump, netgsm, settings):
    User.objects.update(phone=NUMBER)
    settings.QAPU_GATHER_SECONDS = 10
    for _ in range(20):
        pump.watch(("VRMS_R", ">", 250), actions=[{"channel": "sms"}])
    pump.send_status(VRMS_R=260)
    pump.qapu.wait(seconds=10)
    ((_number, text),) = netgsm.texts
    title, *lines, rest = text.splitlines()
    assert len(text) < 620
    assert title == "20 alarms"
    assert {line[-6:] for line in lines} == {"250 V."}
    assert rest == f"(+{20 - len(lines)})"
