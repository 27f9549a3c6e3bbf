import json
import random
import re
import struct
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from zoneinfo import ZoneInfo

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from apps.core import sql
from apps.ledger import evidence_file, heads, supply
from apps.pipeline.models import CalibrationProfile
from qapu_project.home import ROOT
from tests.support.packets import minutes

MONDAY = datetime(2026, 7, 6, tzinfo=UTC)


@pytest.fixture
def well(qapu):
    device = qapu.add_device(name="<script>")
    volts = {3: 262.5, 4: 258, 9: 0}
    device.upload(
        [(minutes(10 * n - 200), {"VRMS": [volts.get(n, 230.1), 231, 229], "AE_TOT": 77.125}) for n in range(12)]
    )
    return device


def fetch(reader, device, path="/evidence/file", **query):
    response = reader.api.get(device.path + path, query)
    assert response.status_code == 200, response.content
    return response.content


def check(content):
    return evidence_file.read(content, heads.keyring().trusted)[0]


def test_the_grid_company_checks_the_file_with_the_key_alone_and_one_changed_digit_fails(qapu, well, tmp_path):
    content = fetch(qapu, well)
    (tmp_path / "key").write_text(qapu.command("ledger_key"))

    def run(text):
        (tmp_path / "file").write_bytes(text)
        command = [sys.executable, "-m", "qapu_project.launcher", "verify_evidence", "file", "--key", "key"]
        bare = {"PYTHONPATH": str(ROOT), "QAPU_HOME": str(tmp_path / "home")}
        return subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True)

    good, bad = run(content), run(content.replace(b"262.5", b"263.5"))
    assert (good.returncode, "phase R: over, 262.5 V" in good.stdout, "OUTSIDE" in good.stdout) == (0, True, True)
    assert (bad.returncode, "was changed" in bad.stderr, (tmp_path / "home").exists()) == (1, True, False)


def test_no_digit_can_be_changed_and_no_line_removed(qapu, well):
    content = fetch(qapu, well)
    lines = content.splitlines(keepends=True)
    altered = [b"".join(lines[:index] + lines[index + 1 :]) for index in range(len(lines))]
    for digit in random.Random(1).sample(list(re.finditer(rb"\d", content)), 300):
        altered.append(content[: digit.start()] + b"%d" % ((int(digit[0]) + 1) % 10) + content[digit.end() :])
    for text in (*altered, b"", b"\xff\xfe", b"[" * 100_000):
        with pytest.raises(evidence_file.Invalid):
            check(text)
    assert len(check(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")).readings) == 12


def test_a_verifier_written_from_the_docs_agrees(qapu, well):
    *lines, last = fetch(qapu, well).splitlines(keepends=True)
    key = load_pem_public_key(qapu.rows("/v1/ledger/keys")[0]["pem"].encode())
    key.verify(bytes.fromhex(json.loads(last)["signature"]), b"".join(lines))
    header, *entries = map(json.loads, lines)
    link = bytes.fromhex(header["previous_hash"])
    for entry in entries:
        names = sorted(entry["volts"])
        packed = "\n".join([*names, "", ""]).encode() + b"".join(struct.pack(">d", entry["volts"][n]) for n in names)
        digest = sha256(sha256(packed).digest() + bytes.fromhex(entry["rest"])).digest()
        micros = round(datetime.fromisoformat(entry["time"]).timestamp() * 1e6)
        facts = f"{header['device_id']}\n{entry['kind']}\n{entry['stream_id']}\n{micros}\n"
        link = sha256(link + sha256(facts.encode() + digest).digest()).digest()
    assert link.hex() == header["last_hash"] == heads.load([well.id])[well.id].hash.hex()


def test_the_file_shows_the_periods_voltages_and_nothing_else(qapu, well):
    well.send(minutes(-500), VRMS_R=111.5)
    well.send(minutes(-195), VRMS_R=222.5)
    content = fetch(qapu, well, start=minutes(-196).isoformat())
    assert (b"222.5" in content, b"111.5" in content, b"77.125" in content) == (True, False, False)
    assert len(check(content).readings) == 12


def test_the_report_has_its_findings_and_its_caveat_and_names_stay_text(qapu, well):
    page = fetch(qapu, well, "/evidence", language="en").decode()
    for text in (
        "<svg",
        "262.50 V",
        "Interruption",
        "Outside",
        "not the 10-minute means of a class A",
        "&lt;script&gt;",
    ):
        assert text in page
    assert check(fetch(qapu, well)).header.last_hash in page
    assert "<script" not in page
    assert "262,50 V" in (turkish := fetch(qapu, well, "/evidence", language="tr").decode())
    assert "10 dakikalık ortalamaları değildir" in turkish


def test_a_correction_shows_with_what_it_replaced(qapu, well):
    CalibrationProfile.objects.create(name="up", variable="VRMS_S", offset=30).assignments.create()
    qapu.command("replay", "--recompute", "--device", well.id)
    qapu.settle()
    versions = check(fetch(qapu, well)).corrected[0]
    assert (versions[0].volts["VRMS_S"], versions[-1].volts["VRMS_S"]) == (231, 261)
    assert "Those whose voltages changed: 12." in fetch(qapu, well, "/evidence", language="en").decode()
    sql.execute("UPDATE ledger_transactions SET replaced = NULL")
    assert qapu.api.get(f"{well.path}/evidence/file").status_code == 409


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE measurements_voltage SET vrms_s = 270",
        "DELETE FROM ledger_transactions WHERE sequence = 1",
        "UPDATE ledger_transactions SET kind = 'day'; DELETE FROM measurements_voltage;"
        " DELETE FROM measurements_energy;"
        " DELETE FROM synthesis_voltage; DELETE FROM synthesis_energy",
        "UPDATE ledger_transactions SET kind = 'break', device_time = '2021-01-01' WHERE sequence = 12",
    ],
)
def test_nothing_is_signed_that_the_ledger_does_not_bear_out(qapu, well, tampering):
    sql.execute(tampering)
    assert qapu.api.get(f"{well.path}/evidence/file").json()["code"] == "LEDGER_INVALID"


def test_a_new_owner_gets_nothing_from_before(qapu, well):
    buyer = qapu.add_person()
    qapu.call("post", f"{well.path}/install", {"user": buyer.user.pk})
    well.report(minutes(10), VRMS_R=240)
    assert [reading.volts for reading in check(fetch(buyer, well, start="2026-07-01")).readings] == [{"VRMS_R": 240}]
    assert buyer.api.get(f"{well.path}/evidence", {"end": "2026-07-14"}).status_code == 400


def assess(volts, step=10):
    readings = [supply.Reading(MONDAY + timedelta(minutes=step * n), {"VRMS_R": v}) for n, v in enumerate(volts)]
    return supply.assess(readings, MONDAY, MONDAY + timedelta(7), ZoneInfo("UTC"), 230)


@pytest.mark.parametrize(
    ("odd", "complies"),
    [
        ([253, 207], True),
        ([200] * 5, True),
        ([200] * 6, False),
        ([253.1], False),
        ([195.5], True),
        ([195.4], False),
        ([0] * 9, True),
    ],
)
def test_a_week_of_100_readings_against_the_limits(odd, complies):
    (week,) = assess(odd + [230] * (100 - len(odd))).weeks
    assert week.complies is complies


def test_an_excursion_is_a_row_of_readings_on_one_side_and_a_gap_ends_it():
    found = assess([254, 260, 230, 200, 0, 0]).excursions
    assert [(e.kind, e.readings, e.extreme) for e in found] == [
        ("over", 2, 260),
        ("under", 1, 200),
        ("interruption", 2, 0),
    ]
    assert len(assess([254, 260], step=120).excursions) == 2


def test_coverage_counts_time_and_lists_gaps():
    whole, half = assess([230] * 336, step=30), assess([230] * 168, step=30)
    assert (whole.coverage_pct, whole.gaps, half.coverage_pct, len(half.gaps)) == (100, [], 50, 1)
