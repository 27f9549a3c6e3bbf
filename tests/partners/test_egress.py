import base64
import json
import socket
import ssl
import subprocess
from datetime import datetime, timedelta

import kombu
import pytest
import trustme
from django.utils import timezone
from django.utils.http import http_date
from standardwebhooks import Webhook

from apps.accounts.models import Project
from apps.core import outbound, sql
from apps.core.models import DeadLetter, OutboxMessage
from apps.egress import samples
from apps.egress.models import SOURCES, Delivery, Policy
from apps.ops.tasks import expire
from qapu_project.launcher import programs
from qapu_project.launcher.listeners import free_address
from tests.support.farm import install
from tests.support.live import program, wait_for
from tests.support.packets import minutes
from tests.support.parties import Web


class Company:
    def __init__(self, qapu, url):
        self.qapu, self.url, self.project = qapu, url, Project.objects.create(name="Union")
        self.admin, self.device = qapu.add_person(), qapu.add_device(name="Şanlıurfa", project=self.project.pk)
        self.project.members.create(user=self.admin.user, role="admin")
        self.path = f"/v1/projects/{self.project.pk}/egress-policies"

    def ask(self, **fields):
        return self.admin.api.post(self.path, {"name": "ERP", "target_url": self.url, **fields})

    def feed(self, **fields):
        response = self.ask(**fields)
        assert response.status_code == 201, response.content
        self.policy = f"{self.path}/{response.json()['id']}"
        return response.json()

    def send(self, minute=0, **values):
        self.device.send(minutes(minute), **values or {"AE_TOT": 1})
        self.qapu.work()

    def statuses(self):
        return [row["status"] for row in self.admin.rows(f"{self.policy}/deliveries")][::-1]


@pytest.fixture
def company(qapu, web):
    return Company(qapu, web.url)


def bodies(web):
    return [json.loads(request.body) for request in web.requests]


def test_a_partner_that_was_down_gets_every_delivery_in_order_with_valid_signatures(company):
    port = int(free_address().partition(":")[2])
    secret = company.feed(target_url=f"http://127.0.0.1:{port}", transform_profile="data.values.AE_DELTA")["secret"]
    for minute in range(1, 6):
        company.qapu.wait(minutes=20)
        company.send(minute, AE_TOT=minute)
    assert company.statuses() == ["waiting"] * 5
    with Web(port=port) as partner:
        company.qapu.wait(minutes=15)
    verified = [Webhook(secret).verify(request.body, dict(request.headers)) for request in partner.requests]
    assert verified == [1, 2, 3, 4, 5]
    assert [len(company.qapu.events(f"egress.partner.{name}")) for name in ("down", "back")] == [1, 1]


def test_a_retry_an_hour_later_has_the_same_id_and_bytes_and_a_valid_signature(company, web):
    secret = company.feed(backoff_profile="1h")["secret"]
    web.answer = lambda request: (500 if len(web.requests) == 1 else 200, b"", {})
    company.send()
    company.device.change(name="Renamed")
    company.qapu.wait(minutes=60)
    first, second = web.requests
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert first.body == second.body
    assert "Şanlıurfa".encode() in second.body
    assert Webhook(secret).verify(second.body, dict(second.headers))["data"]["values"]["AE_DELTA"] == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_all_of_a_partners_deliveries(company, web, as_date):
    company.feed(backoff_profile="1s")
    later = http_date((timezone.now() + timedelta(minutes=10)).timestamp()) if as_date else "600"
    web.answer = lambda request: (429, b"", {"Retry-After": later}) if len(web.requests) == 1 else (200, b"", {})
    company.send(0)
    company.send(1)
    company.qapu.wait(minutes=9)
    assert len(web.requests) == 1
    company.qapu.wait(minutes=1)
    assert company.statuses() == ["delivered"] * 2


def test_after_its_retries_a_delivery_is_a_dead_letter_the_admins_are_notified_once_and_a_replay_sends_it(company, web):
    company.feed(retry_max=2, backoff_profile="1s,5s")
    web.answer = lambda request: (500, b"x" * 5_000_000, {})
    company.send(0)
    company.send(1)
    tries = []
    for seconds in (1, 4, 1, 60):
        company.qapu.wait(seconds=seconds)
        tries.append(len(web.requests))
    assert tries == [4, 4, 6, 6]
    assert company.statuses() == ["failed"] * 2
    assert DeadLetter.objects.count() == 2
    assert [(message["kind"], len(message["body"]) < 700) for message in company.admin.inbox()] == [("egress", True)]
    web.answer = lambda request: (200, b"", {})
    company.admin.call("patch", company.policy, {"transform_profile": "'mended'"})
    assert company.admin.call("post", f"{company.policy}/replay") == {"replayed": 2}
    company.qapu.work()
    assert bodies(web)[-1] == "mended"
    assert company.statuses() == ["delivered"] * 2
    assert DeadLetter.objects.count() == 0


def test_a_title_counts_a_feed_once_although_it_fails_before_and_after_midnight(company, web):
    web.answer = lambda request: (400, b"", {})
    company.feed()
    company.feed(name="Map")
    now = timezone.now()
    company.qapu.clock.shift(now.replace(hour=23, minute=59) - now)
    company.send(0)
    company.qapu.clock.shift(120)
    company.send(1)
    (message,) = company.admin.inbox()
    assert (message["title"], len(message["notices"])) == ("2 feeds are failing", 4)


def test_a_refusal_is_not_retried_and_holds_up_no_other(company, web):
    company.feed(notify_on_fail=False)
    web.answer = lambda request: (422 if len(web.requests) == 1 else 200, b"", {})
    company.send(0)
    company.send(1)
    assert company.statuses() == ["failed", "delivered"]
    assert company.admin.inbox() == []


def test_a_policy_sees_only_its_own_projects_devices_and_nothing_waits_for_it_after_a_transfer(company, web):
    qapu, buyer = company.qapu, company.qapu.add_person()
    company.feed()
    qapu.add_device(project=Project.objects.create(name="Other").pk).send(AT=1)
    qapu.call("post", f"{company.device.path}/install", {"user": company.admin.user.pk})
    company.send(-5)  # from before it was installed
    company.device.send(minutes(0), AT=2)
    web.requests.clear()
    assert len(company.statuses()) == 1
    web.answer = lambda request: (503, b"", {})
    company.send(1)
    qapu.call("post", f"{company.device.path}/transfer", {"user": buyer.user.pk})
    web.requests.clear()
    qapu.wait(minutes=1)
    company.send(2)
    assert company.statuses()[-1] == "skipped"
    assert web.requests == []


def test_a_day_is_sent_when_it_ends_without_what_a_former_owner_used(company, web):
    company.feed(period="1d", transform_profile="[data.start, data.values.AE_DELTA.sum, data.revision]")
    company.send(-60, AE_TOT=100)
    company.qapu.call("post", f"{company.device.path}/install", {"user": company.admin.user.pk})
    company.qapu.wait(minutes=20)
    company.send(20, AE_TOT=8)  # the last quarter of its time is the new owner's
    company.qapu.wait(minutes=24 * 60)
    company.send(22, AE_TOT=3)
    assert bodies(web) == [["2026-07-14", 2, 1], ["2026-07-14", 5, 2]]


def test_alarms_and_corrections_are_sources_and_a_recompute_sends_no_packet_twice(company, web):
    company.device.watch(("IRMS_R", ">", 0))
    for name in ("window.ready.v1", "rule.triggered.v1", "values.corrected.v1"):
        company.feed(name=name, source_event=name, transform_profile="event")
    company.send(IRMS_R=1)
    company.device.change(ct_ratio=40)
    company.qapu.command("replay", "--recompute", "--device", company.device.id)
    company.qapu.work()
    assert bodies(web) == ["window.ready.v1", "rule.triggered.v1", "values.corrected.v1"]


def test_a_transform_filters_and_is_previewed_and_tested(company, web):
    company.feed(transform_profile="data.values.VRMS_R && {meter: device.id, volts: data.values.VRMS_R}")
    company.send(AT=1)
    preview = company.admin.call("post", f"{company.policy}/preview")["body"]
    company.admin.call("post", f"{company.policy}/test")
    company.qapu.work()
    assert company.statuses() == ["skipped", "delivered"]
    assert bodies(web) == [preview]
    assert preview == {"meter": "0000000000000000", "volts": 230}


@pytest.mark.parametrize("source", SOURCES)
def test_each_sources_sample_is_of_that_source_and_marked_as_a_test(source):
    sample = samples.sample_event(Policy(source_event=source))
    assert sample["event"] == source
    assert sample["data"]["test"] is True


@pytest.mark.parametrize(("source", "verdict"), [("rule.triggered.v1", True), ("rule.reset.v1", False)])
def test_a_samples_rule_is_true_in_a_trigger_and_false_in_a_reset(source, verdict):
    (rule,) = samples.sample_event(Policy(source_event=source))["data"]["rules"]
    assert rule["verdict"] is verdict
    assert (rule["value"] > rule["threshold"]) is verdict


@pytest.mark.parametrize(("period", "days"), [("1d", [1]), ("1w", [7]), ("1m", [28, 29, 30, 31])])
def test_a_periods_sample_is_as_long_as_that_period(period, days):
    data = samples.sample_event(Policy(period=period))["data"]
    assert (datetime.fromisoformat(data["end_time"]) - datetime.fromisoformat(data["start_time"])).days in days


@pytest.mark.parametrize(
    ("fields", "header", "value"),
    [
        ({"security_profile": "bearer"}, "Authorization", "Bearer me:sesame"),
        ({"security_profile": "basic"}, "Authorization", f"Basic {base64.b64encode(b'me:sesame').decode()}"),
        ({"security_profile": "header", "headers_template": {"X-Api-Key": "{secret}"}}, "X-Api-Key", "me:sesame"),
    ],
    ids=["bearer", "basic", "header"],
)
def test_an_api_gets_its_credential_which_is_neither_stored_in_the_clear_nor_shown(company, web, fields, header, value):
    shown = company.feed(target_type="api", method="PUT", secret="me:sesame", **fields)
    web.answer = lambda request: (200, request.headers[header].encode()[:-1], {})
    company.admin.call("patch", company.policy, {"target_url": f"{web.url}/v2"})
    company.send()
    assert [(request.method, request.path, request.headers[header]) for request in web.requests] == [
        ("PUT", "/v2", value)
    ]
    stored = [
        sql.fetch(f"SELECT t::text FROM {name} t") for name in ("egress_policies", "egress_deliveries", "event_log")
    ]
    assert "sesam" not in str([shown, stored, company.admin.rows(company.path)])
    moved = company.admin.api.patch(company.policy, {"target_url": "https://elsewhere.example"})
    assert "secret" in moved.json()["details"]


def test_mutual_tls_with_a_private_authority(company):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    identity = authority.issue_cert("qapu.example").private_key_and_cert_chain_pem.bytes().decode()
    with Web(context) as partner:
        shared = {"target_type": "api", "target_url": partner.url, "transform_profile": "`1`"}
        trusting = shared | {"ca_certificate": authority.cert_pem.bytes().decode()}
        company.feed(name="no client certificate", **trusting)
        company.feed(name="no trust", security_profile="mtls", secret=identity, **shared)
        company.feed(security_profile="mtls", secret=identity, **trusting)
        company.send()
    assert company.statuses() == ["delivered"]
    assert len(partner.requests) == 1


def test_a_message_queue_gets_the_body_through_kombu(company, tmp_path):
    address = free_address()
    options = ["--bind", "127.0.0.1", "--port", address.partition(":")[2], "--save", "", "--requirepass", "sesame"]
    company.feed(
        target_type="mq",
        target_url=f"redis://{address}/2",
        destination="meters",
        security_profile="basic",
        secret=":sesame",
    )
    company.send()
    with subprocess.Popen([program(programs.REDIS), *options], cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            wait_for(lambda: b"Ready to accept" in server.stdout.readline())
            company.qapu.wait(seconds=5)
            with kombu.Connection(f"redis://:sesame@{address}/2") as connection:
                message = connection.default_channel.basic_get("meters", no_ack=True)
        finally:
            server.terminate()
    assert company.statuses() == ["delivered"]
    assert message.payload["device"]["name"] == "Şanlıurfa"


@pytest.mark.parametrize("fields", [{}, {"target_type": "mq", "destination": "q"}], ids=["webhook", "mq"])
def test_a_name_that_resolves_to_a_private_address_is_not_called(company, monkeypatch, fields):
    company.feed(target_url=f"{'amqp' if fields else 'https'}://partner.example", **fields)
    dialled = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", ("127.9.9.9", 0))])
    monkeypatch.setattr(socket, "create_connection", lambda address, *_, **__: dialled.append(address))
    company.send()
    assert DeadLetter.objects.get().error_code == "FORBIDDEN_ADDRESS"
    assert dialled == []


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"transform_profile": "{a: "}, "transform_profile", "not a JMESPath"),
        ({"transform_profile": "nothing && eval(@)"}, "transform_profile", "no function eval"),
        ({"transform_profile": "abs(event)"}, "transform_profile", "invalid type"),
        ({"transform_profile": "|".join(["[@,@]"] * 60)}, "transform_profile", "at most"),
        ({"transform_profile": "(" * 3000}, "transform_profile", "not a JMESPath"),
        ({"target_url": "http://127.9.9.9/"}, "target_url", "not a public address"),
        ({"target_url": "file:///etc/passwd"}, "target_url", "starts with"),
        ({"target_url": "https://me:sesame@partner.example"}, "target_url", "into the secret"),
        (
            {"target_type": "api", "security_profile": "bearer", "secret": "x", "target_url": "http://partner.example"},
            "target_url",
            "TLS",
        ),
        ({"target_type": "api", "security_profile": "bearer"}, "secret", "token"),
        ({"target_type": "mq", "target_url": "amqp://partner.example"}, "destination", "queue"),
        ({"headers_template": {"X-A": "1\r\nX-B: 2"}}, "headers_template", "one line"),
        ({"headers_template": {"Authorization": "Bearer 1"}}, "headers_template", "in the clear"),
        ({"headers_template": {"X-A": "{secret}"}}, "headers_template", "not a field"),
        ({"backoff_profile": "soon"}, "backoff_profile", "1s,5s,15s"),
        ({"ca_certificate": "nonsense"}, "ca_certificate", "PEM"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(company, fields, field, cause):
    assert cause in company.ask(**fields).json()["details"][field]


def test_a_broker_that_never_finishes_its_tls_handshake_is_given_up(company, monkeypatch):
    monkeypatch.setattr(outbound, "TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        company.feed(target_url=f"amqps://127.0.0.1:{silent.getsockname()[1]}", target_type="mq", destination="q")
        company.send()
    assert "timed out" in company.admin.rows(f"{company.policy}/deliveries")[0]["attempts"][0]["result"]


def test_a_replayed_delivery_keeps_its_parties(company, web):
    company.feed()
    web.answer = lambda request: (400, b"", {})
    company.send()
    company.admin.call("post", f"{company.policy}/replay")
    assert OutboxMessage.objects.get().parties == {"partner": f"127.0.0.1:{web.port}"}


@pytest.mark.parametrize(
    ("verb", "status", "said"), [("replay", "delivered", "Queued"), ("dismiss", "skipped", "Dismissed")]
)
def test_a_failed_delivery_is_replayed_or_dismissed_on_its_page(company, web, admin_client, verb, status, said):
    company.feed()
    web.answer = lambda request: (400 if len(web.requests) == 1 else 200, b"", {})
    company.send()
    page = f"/admin/egress/delivery/{Delivery.objects.get().pk}"
    assert f"{page}/{verb}/" in admin_client.get(f"{page}/change/").text
    assert "answered 400" in admin_client.get(f"{page}/{verb}/").text
    assert said in admin_client.post(f"{page}/{verb}/", follow=True).text
    company.qapu.work()
    assert company.statuses() == [status]
    assert not DeadLetter.objects.exists()
    assert f"{page}/{verb}/" not in admin_client.get(f"{page}/change/").text


def test_a_swapped_devices_last_day_still_reaches_the_partner(qapu, company, web):
    old, new = install(qapu, project=company.project.pk), qapu.add_device()
    company.feed(period="1d", transform_profile="[device.id, data.values.AE_DELTA.sum]")
    old.report(minutes(1), AE_TOT=3)
    qapu.call("post", f"{old.path}/replace", {"new_device_id": new.id})
    new.report(minutes(2), AE_TOT=4)
    qapu.wait(minutes=1440)
    assert sorted(bodies(web)) == sorted([[old.id, 3], [new.id, 4]])


def test_a_schedules_run_is_a_source(qapu, company, web):
    company.feed(source_event="automation.job.completed.v1", transform_profile="data.command")
    manual = {"device_id": company.device.id, "name": "x", "kind": "manual", "command": "ping"}
    qapu.call("post", f"/v1/automations/{qapu.call('post', '/v1/automations', manual)['id']}/runs")
    qapu.work()
    assert bodies(web) == ["ping"]


def test_deliveries_and_dead_letters_go_after_30_days(qapu, company, web):
    company.feed()
    web.answer = lambda request: (400, b"", {})
    company.send()
    DeadLetter.objects.update(create_time=timezone.now())  # the database has its own clock
    kept = []
    for days in (29, 2):
        qapu.clock.shift(timedelta(days))
        expire()
        kept.append((len(company.statuses()), DeadLetter.objects.count()))
    assert kept == [(1, 1), (0, 0)]
