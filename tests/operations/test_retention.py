import threading
import time
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow.parquet as pq
import pytest
import uuid_utils
from django.apps import apps
from django.core.files.storage import storages
from django.core.management import CommandError

from apps.api.models import IdempotencyKey
from apps.core import partitions, sql
from apps.observer import replay
from apps.observer.models import DailySummary, PipelineRun
from apps.ops.models import Archive
from apps.ops.retention import expiry, slices
from apps.pipeline.tasks import recut_windows
from apps.telemetry.models import Recut
from qapu_project.home import ROOT
from qapu_project.settings import storage
from tests.support.compacting import compact
from tests.support.packets import NOW
from tests.support.traps import trap


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    settings.STORAGES = settings.STORAGES | {"archive": storage(str(tmp_path))}
    return tmp_path


def send_ago(device, *days, **values):
    for count in days:
        device.report(NOW - timedelta(count), **values or {"AT": count / 10})
    device.qapu.clock.move_to(NOW, tick=False)
    device.qapu.settle()


def ages():
    return sorted((NOW - run.completed_at).days for run in PipelineRun.objects.all())


def everything(table):
    return sql.fetch(f"SELECT t::text FROM {table} t ORDER BY 1")


def test_only_archived_rows_of_over_90_days_are_purged(qapu, device, folder, monkeypatch):
    monkeypatch.setattr(
        "uuid_utils.uuid7", lambda real=uuid_utils.uuid7: real(nanoseconds=time.time_ns())
    )  # by the test's clock
    send_ago(device, 130, 91, 89)
    assert "Would archive" in qapu.command("archive", "--dry-run")
    assert list(folder.iterdir()) == []
    qapu.command("archive")
    send_ago(qapu.add_device(), 92, 88, 0)
    assert "Would purge" in qapu.command("purge", "--dry-run")
    assert len(ages()) == 6
    assert "not archived" in qapu.command("purge")
    assert ages() == [0, 88, 89, 92]
    assert device.series("AT") == [13, 9.1, 8.9]
    assert [summary.completed for summary in DailySummary.objects.all()] == [1, 1, 1]
    assert partitions.existing(PipelineRun)[0].start.month == 4
    assert [pq.read_table(file)["device_id"].to_pylist() for file in folder.glob("*/*")] == [[device.id]] * 3


def test_a_restore_returns_the_same_rows_for_30_days(qapu, device):
    send_ago(device, 130, 91)
    before = everything("observer_pipeline_runs")
    for command in (["archive"], ["purge"], ["restore", "2026-0"], ["archive"], ["purge"]):
        qapu.command(*command)
    assert everything("observer_pipeline_runs") == before
    qapu.wait(minutes=31 * 24 * 60)
    qapu.command("purge")
    assert ages() == []
    assert Archive.objects.count() == 2


def test_an_archive_goes_after_a_year_but_not_before_its_rows(qapu, device, folder):
    send_ago(device, 1)
    qapu.command("archive")
    for days, files in ((365, 1), (367, 0)):
        qapu.clock.move_to(NOW + timedelta(days), tick=False)
        qapu.command("purge")
        assert ages() == []
        assert len(list(folder.glob("*/*"))) == files
        assert DailySummary.objects.count() == 1


@pytest.mark.parametrize("harm", ["damaged", "missing", "outdated"])
def test_nothing_is_purged_that_cannot_be_read_back_and_the_next_archive_mends_it(qapu, device, folder, harm):
    send_ago(device, 91)
    qapu.command("archive")
    (file,) = folder.glob("*/*")
    {
        "damaged": lambda: file.write_bytes(file.read_bytes()[:-1] + b"x"),
        "missing": file.unlink,
        "outdated": lambda: PipelineRun.objects.update(retry_total=9),
    }[harm]()
    with pytest.raises(CommandError, match=r"not as it was written|missing|has changed"):
        qapu.command("purge")
    assert ages() == [91]
    qapu.command("archive")
    qapu.command("purge")
    assert ages() == []


@pytest.mark.parametrize(("command", "table"), [("archive", "archives"), ("purge", "event_log")])
def test_a_command_that_is_cut_off_at_its_last_step_can_be_run_again(qapu, device, folder, command, table):
    send_ago(device, 91)
    if command == "purge":
        qapu.command("archive")
    with trap(sql.execute, table, "true"), pytest.raises(Exception, match="trapped"):
        qapu.command(command)
    assert ages() == [91]
    qapu.command("archive")
    qapu.command("purge")
    assert ages() == []
    assert len(list(folder.glob("*/*"))) == 1


def test_old_values_go_if_the_operator_says_so_and_bills_windows_and_the_ledger_stay_right(qapu, device, settings):
    settings.QAPU_KEEP_VALUES_DAYS = 100
    send_ago(device, 200, 10, VRMS_R=231, AE_TOT=2, ODD=1)
    before = [everything(name) for name in ("raw_data", "measurements_voltage", "measurements")]
    qapu.command("archive")
    qapu.command("purge")
    assert device.used() == 4
    device.change(time_zone="Europe/Berlin")
    qapu.work()
    assert device.series("VRMS_R") == [231]
    assert device.series("AE_DELTA") == [2, 2]
    assert len(device.windows("VRMS_R")) == 2
    assert device.used() == 4
    assert qapu.call("get", f"{device.path}/ledger/verify")["problem"] is None
    qapu.command("restore", "2025-12")
    assert [everything(name) for name in ("raw_data", "measurements_voltage", "measurements")] == before


@pytest.mark.parametrize("is_compacted", [False, True])
def test_an_archived_formulas_results_return_to_the_column_that_their_name_now_has(
    qapu, device, settings, is_compacted
):
    """Release 0.1.0 kept the results of a formula for WATER_DELTA in `synthesis`."""
    settings.QAPU_KEEP_VALUES_DAYS = 100
    send_ago(device, 201, 200, 10, AE_TOT=2, AT=20, AH=50)
    sql.execute(
        "INSERT INTO synthesis (device_id, device_time, stream_id, variable, value)"
        " SELECT device_id, device_time, stream_id, 'WATER_DELTA', 30 FROM synthesis WHERE device_time < %s",
        [NOW - timedelta(100)],
    )
    qapu.command("archive")
    qapu.command("purge")
    if is_compacted:
        compact()
    qapu.command("restore", "2025-12")
    assert device.series("WATER_DELTA") == [30, 30]
    assert device.series("AE_DELTA") == [2, 2, 2]
    assert sql.fetch("SELECT variable FROM synthesis") == [("AT_Dew",)] * 3
    assert qapu.call("get", f"{device.path}/ledger/verify")["problem"] is None


def test_old_entries_and_windows_go_too_and_the_rest_still_verifies_and_shows_tampering(qapu, device, settings):
    settings.QAPU_KEEP_LEDGER_DAYS = settings.QAPU_KEEP_WINDOWS_DAYS = 100
    send_ago(device, 200, 199, 150, 10, VRMS_R=231)
    qapu.command("archive")
    qapu.command("purge")
    assert len(device.windows("VRMS_R")) == 1
    assert len(everything("ledger_transactions")) < 4
    assert qapu.call("get", f"{device.path}/ledger/verify")["problem"] is None
    assert qapu.api.get(f"{device.path}/evidence/file").status_code == 200
    sql.execute("UPDATE measurements_voltage SET vrms_r = 1")
    assert not qapu.call("get", f"{device.path}/ledger/verify")["valid"]


def test_values_are_still_checked_when_only_their_windows_have_gone(qapu, device, settings):
    settings.QAPU_KEEP_WINDOWS_DAYS = 100
    send_ago(device, 200, VRMS_R=231)
    qapu.command("archive")
    qapu.command("purge")
    assert device.windows("VRMS_R") == {}
    assert qapu.call("get", f"{device.path}/ledger/verify")["valid"]
    sql.execute("UPDATE measurements_voltage SET vrms_r = 1")
    assert not qapu.call("get", f"{device.path}/ledger/verify")["valid"]


def test_a_purged_time_can_be_neither_imported_again_nor_recomputed_from_a_part(qapu, device, settings, tmp_path):
    settings.QAPU_KEEP_VALUES_DAYS = 100
    send_ago(device, 200, AE_TOT=2)
    qapu.command("archive")
    qapu.command("purge")
    (tmp_path / "file").write_text(f"time,AE_TOT\n{NOW - timedelta(200, 60)},2\n")
    with pytest.raises(CommandError, match="Retention has closed"):
        qapu.command("import_readings", device.id, tmp_path / "file")
    qapu.command("restore", "raw_data", "streams")
    assert replay.recompute(device.id, NOW - timedelta(300), NOW, by="test") == (0, 0)


class Bucket(BaseHTTPRequestHandler):
    """Just enough of S3."""

    protocol_version, objects = "HTTP/1.1", {}

    def answer(self):
        if self.command == "PUT":
            self.objects[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        content = self.objects.pop(self.path, b"") if self.command == "DELETE" else self.objects.get(self.path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", len(content or b"") if self.command in ("GET", "HEAD") else 0)
        self.end_headers()
        self.wfile.write(content or b"" if self.command == "GET" else b"")

    do_GET = do_HEAD = do_PUT = do_DELETE = answer


def test_archives_can_lie_in_a_bucket(qapu, device, settings, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        given = {
            "ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "ACCESS_KEY_ID": "a",
            "SECRET_ACCESS_KEY": "b",
        }
        for name, value in (given | {"EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        settings.STORAGES = settings.STORAGES | {"archive": storage("s3://farm/qapu")}
        send_ago(device, 91)
        for command in (["archive"], ["purge"], ["restore", "runs"]):
            qapu.command(*command)
        storages["archive"].connection.meta.client.close()
        server.shutdown()
    assert ages() == [91]
    assert [name.rpartition("/")[0] for name in Bucket.objects] == ["/farm/qapu/observer_pipeline_runs"]


def test_an_idempotency_key_expires_after_a_day(qapu):
    for hours in (23, 25):
        IdempotencyKey.objects.create(key_digest=str(hours), create_time=NOW - timedelta(hours=hours))
    expiry.expire(NOW)
    assert IdempotencyKey.objects.get().key_digest == "23"


def test_the_docs_name_every_table_that_has_a_retention_or_grows_with_time():
    page = (ROOT / "docs" / "operators" / "retention.md").read_text()
    models = {each.rows.model for each in expiry.EXPIRIES} | {
        m for m in apps.get_models() if partitions.partition_key(m)
    }
    tables = {model._meta.db_table for model in models | set(slices.VALUE_MODELS)}
    assert {
        name for name in tables if f"`{name}`" not in page and not name.startswith(("measurements", "synthesis"))
    } == set()


def test_a_recut_shows_its_progress_and_keeps_the_values_that_it_needs(qapu, device, settings, admin_client):
    settings.QAPU_KEEP_VALUES_DAYS = 100
    send_ago(device, 200, 10, VRMS_R=231)
    first, last = (date.fromisoformat(day) for day in device.windows("VRMS_R"))
    Recut.objects.create(device_id=device.id, first_day=first, last_day=last, next_day=first + timedelta(48))
    assert qapu.status()["recut"] == {"days": 191, "days_done": 48, "percent": 25}
    assert "Windows rebuilt" in admin_client.get("/admin/pipeline-health/").text
    qapu.command("archive")
    assert "still being rebuilt" in qapu.command("purge")
    assert len(device.series("VRMS_R")) == 2
    while "recut" in qapu.status():
        recut_windows()
    qapu.command("purge")
    assert len(device.series("VRMS_R")) == 1
