import json
import logging
import re
from collections import namedtuple

from prometheus_client.parser import text_string_to_metric_families

from apps.core import logs, sql
from apps.observer.tasks import watch
from qapu_project.home import ROOT
from tests.support.packets import minutes, packet
from tests.support.traps import trap


def scrape(client, settings):
    text = client.get("/metrics", headers={"Authorization": f"Bearer {settings.QAPU_METRICS_TOKEN}"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return text, {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def test_metrics_need_their_token(qapu, client, admin_client):
    assert {
        each.get("/metrics", headers={"Authorization": "Bearer "}).status_code for each in (client, admin_client)
    } == {401}


def test_metrics_show_lag_stage_times_refusals_queues_and_deliveries(qapu, device, client, settings):
    device.watch(("AT", ">", 0))
    device.send(AT=1)
    qapu.work()
    qapu.post(b"{")
    qapu.accept(packet(device.id, minutes(1), AT=2))
    qapu.clock.shift(30)
    text, found = scrape(client, settings)
    expected = {
        "qapu_pipeline_lag_seconds": 30,
        "qapu_packets_completed_total": 1,
        "qapu_refusals_total PARSE_ERROR": 1,
        "qapu_queue_depth qapu.stream": 1,
        "qapu_deliveries_total done action": 1,
    }
    assert {name: found[name] for name in expected} == expected
    assert "qapu_stage_seconds 0.5 window" in found
    used = set(re.findall(r"qapu_\w+", (ROOT / "deploy" / "alerts.yml").read_text()))
    assert used <= set(re.findall(r"# TYPE (\w+)", text))


def test_the_operator_is_notified_once_of_a_stalled_pipeline_dead_letters_and_a_filling_disk(qapu, device, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "used free")(50, 50))
    watch()
    assert qapu.inbox() == []
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "used free")(95, 5))
    with trap(sql.execute, "measurements_energy", "true"):
        device.send(AE_TOT=1)
    qapu.accept(packet(device.id, minutes(1), AT=1))
    for _ in range(2):
        qapu.clock.shift(130)
        watch()
    (message,) = qapu.inbox()
    reported = sorted(line.split()[0] for line in message["body"].splitlines())
    assert reported == [
        "observer.escalated",
        "system.dead_letters.found",
        "system.disk.filling",
        "system.pipeline.stalled",
    ]


def test_a_failures_log_line_is_json_with_its_trace_id(qapu, device, caplog):
    caplog.handler.setFormatter(logs.Formatter())
    with trap(sql.execute, "measurements_energy", "true", times=1):
        device.send(AE_TOT=1)
    line = json.loads(caplog.text.splitlines()[0])
    assert line["trace_id"] == qapu.events("raw.failed")[0]["meta"]["trace_id"]
    assert line["device_id"] == device.id
    assert "trapped" in line["exception"]


def test_a_log_line_holds_no_secret():
    text = "smtp://me:sesame@mail Bearer sesame-sesame qd_sesame whsec_sesame= key=sesame-key"
    line = logs.Formatter(["sesame-key"]).format(logging.makeLogRecord({"msg": text}))
    assert json.loads(line)["message"] == "smtp://me:***@mail Bearer *** qd_*** whsec_*** key=***"
