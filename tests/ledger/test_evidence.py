import base64
import html
import json
import os
import random
import re
import shutil
import struct
import subprocess
import sys
from datetime import datetime
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from django.test import Client
from django.urls import reverse

from apps.core import sql
from apps.ledger import evidence_file, heads
from apps.pipeline.models import CalibrationProfile
from qapu_project.home import ROOT
from tests.support import farm
from tests.support.packets import minutes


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
    assert good.returncode == 0
    assert "Over-voltage, phase R: 262.5 V, 2026-07-14 09:10:00 to 2026-07-14 09:30:00 (20 min)" in good.stdout
    page = html.unescape(fetch(qapu, well, "/evidence", language="en").decode())
    assert good.stdout.splitlines()[1] in page
    assert sha256(content).hexdigest() in good.stdout
    assert "Owner        not recorded, 2026-" in good.stdout
    assert bad.returncode == 1
    assert "was changed" in bad.stderr
    assert not ((tmp_path / "home").exists())


def test_the_files_name_has_the_local_day_of_issue(qapu, well):
    qapu.clock.move_to(datetime.fromisoformat("2026-07-15T01:00+03:00"), tick=False)
    assert evidence_file.header_of(fetch(qapu, well)).file_name == f"voltage-{well.id}-20260715.jsonl"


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
    assert b"222.5" in content
    assert b"111.5" not in content
    assert b"77.125" not in content
    assert len(check(content).readings) == 12


def test_the_report_has_its_findings_and_its_caveat_and_names_stay_text(qapu, well):
    page = fetch(qapu, well, "/evidence", language="en").decode()
    for text in (
        "<svg",
        "262.50 V",
        "Lost phase",
        ">20 min</td>",
        "No verdict",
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
    assert versions[0].volts["VRMS_S"] == 231
    assert versions[-1].volts["VRMS_S"] == 261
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
def test_nothing_is_signed_that_the_ledger_does_not_confirm(qapu, well, tampering):
    sql.execute(tampering)
    assert qapu.api.get(f"{well.path}/evidence/file").json()["code"] == "LEDGER_INVALID"


def test_a_new_owner_gets_nothing_from_before(qapu, well):
    buyer = qapu.add_person()
    qapu.call("post", f"{well.path}/install", {"user": buyer.user.pk})
    well.report(minutes(10), VRMS_R=240)
    assert [reading.volts for reading in check(fetch(buyer, well, start="2026-07-01")).readings] == [{"VRMS_R": 240}]
    assert buyer.api.get(f"{well.path}/evidence", {"end": "2026-07-14"}).status_code == 400


def inside(page):
    return base64.b64decode(re.search(rb"base64,([^\"]+)", page)[1])


@pytest.mark.parametrize("order", [("/evidence", "/evidence/file"), ("/evidence/file", "/evidence")])
def test_the_page_and_the_file_fetched_a_minute_later_are_one_pair(qapu, well, order):
    got = {order[0]: fetch(qapu, well, order[0])}
    well.report(minutes(1), VRMS_R=240)
    got[order[1]] = fetch(qapu, well, order[1])
    page, content = got["/evidence"], got["/evidence/file"]
    assert inside(page) == inside(fetch(qapu, well, "/evidence", language="tr")) == content
    assert sha256(content).hexdigest().encode() in page
    assert [event["data"]["sha256"] for event in qapu.events("ledger.evidence.issued")] == [sha256(content).hexdigest()]
    assert len(check(content).readings) == 12
    assert len(check(fetch(qapu, well)).readings) == 13


def test_another_period_another_reader_or_a_later_hour_is_a_new_pair(qapu, well):
    viewer = qapu.add_person((well, "viewer"))
    fetch(qapu, well, "/evidence")
    well.report(minutes(1), VRMS_R=240)
    assert len(check(fetch(viewer, well)).readings) == 13
    qapu.wait(60)
    assert len(check(fetch(qapu, well)).readings) == 13
    assert len(check(inside(fetch(qapu, well, "/evidence", start=minutes(0).isoformat()))).readings) == 1


@pytest.mark.skipif(not shutil.which("openssl") and not os.environ.get("CI"), reason="needs openssl")
def test_a_stranger_follows_the_page_with_no_account_and_no_qapu(qapu, well, tmp_path):
    page = fetch(qapu, well, "/evidence")
    key = Client().get(re.search(rb'href="(http[^"]+)', page)[1].decode())
    (tmp_path / key.headers["Content-Disposition"].split('"')[1]).write_bytes(key.content)
    saved = tmp_path / re.search(rb'download="([^"]+)', page)[1].decode()
    commands = re.findall(rb"<pre>(.*?)</pre>", page, re.DOTALL)[-1].decode()

    saved.write_bytes(inside(page))
    good = subprocess.run(["sh", "-ec", commands], cwd=tmp_path, capture_output=True)
    assert good.returncode == 0
    assert re.search(rb"[0-9a-f]{64}", good.stdout)[0] in page
    saved.write_bytes(inside(page).replace(b"262.5", b"263.5"))
    assert subprocess.run(["sh", "-ec", commands], cwd=tmp_path, capture_output=True).returncode == 1
    assert Client().get("/v1/ledger/keys/0123").status_code == 404


def add_motor(well, name, **fields):
    motor = {"type": "motor", "name": name, "nameplate": {"rated_power_kw": 75.5}, **fields}
    well.owner.call("post", f"{well.site_path}/equipment", motor)


def named(reader, device, **query):
    places = check(fetch(reader, device, **query)).header.places
    return [(place.owner, place.site, [plate.name for plate in place.equipment]) for place in places]


def test_the_site_owner_and_motor_are_named_and_signed_also_after_a_swap(qapu):
    old = farm.install(qapu, qapu.add_person(first_name="Ayşe", last_name="<Kaya>"))
    add_motor(old, "Burnt", device=old.id)
    old.report(minutes(10), VRMS_R=270)
    qapu.wait(10)
    qapu.call("post", f"{old.path}/replace", {"new_device_id": qapu.add_device().id})
    qapu.wait(10)
    assert named(old.owner, old) == named(qapu, old) == [("Ayşe <Kaya>", "Gizli site", ["Burnt"])]
    page = fetch(old.owner, old, "/evidence", language="tr").decode()
    assert all(text in page for text in ("Ayşe &lt;Kaya&gt;", "Gizli site", "Burnt; 75,5 kW"))


def test_a_neighbours_motor_and_one_that_came_later_are_not_named(qapu):
    device = farm.install(qapu, qapu.add_person(first_name="Ali"))
    neighbour = qapu.add_device()
    qapu.call("post", f"{neighbour.path}/install", {"user": device.owner.user.pk, "site": device.site})
    add_motor(device, "Next door", device=neighbour.id)
    add_motor(device, "Burnt")
    device.report(minutes(10), VRMS_R=270)
    qapu.wait(20)
    add_motor(device, "New", device=device.id)
    assert named(device.owner, device, end=minutes(20).isoformat()) == [("Ali", "Gizli site", ["Burnt"])]


def test_whoever_may_see_the_device_but_not_its_site_learns_nothing_of_the_site(qapu):
    device, viewer = farm.install(qapu, qapu.add_person(first_name="Ali")), qapu.add_person()
    device.owner.call("post", f"{device.path}/authorities", {"user": viewer.user.pk, "role": "viewer"})
    add_motor(device, "Burnt")
    device.report(minutes(10), VRMS_R=270)
    qapu.wait(10)
    assert named(viewer, device) == []
    page = fetch(viewer, device, "/evidence", language="en").decode()
    assert "270" in page
    assert "Gizli site" not in page
    assert "Burnt" not in page


def test_after_a_transfer_staff_see_each_owner_and_the_buyer_only_their_own(qapu):
    device, buyer = farm.install(qapu, qapu.add_person(first_name="Ali")), qapu.add_person(first_name="Veli")
    device.report(minutes(10), VRMS_R=230)
    qapu.wait(10)
    qapu.call("post", f"{device.path}/transfer", {"user": buyer.user.pk})
    device.report(minutes(30), VRMS_R=230)
    assert named(qapu, device) == [("Ali", "Gizli site", []), ("Veli", "", [])]
    assert named(buyer, device) == [("Veli", "", [])]

    qapu.wait(10)
    qapu.call("post", f"{device.path}/transfer", {"user": device.owner.user.pk})
    qapu.wait(10)
    assert named(qapu, device, start=minutes(25).isoformat()) == [("Veli", "", [])]


def test_an_input_that_is_known_to_be_broken_is_disclosed(qapu, well):
    well.change(failed_inputs=["phase_r"])
    assert b"marked as broken for phase R." in fetch(qapu, well, "/evidence", language="en")


def test_the_admins_two_buttons_give_one_pair(qapu, well, admin_client):
    url = reverse("admin:ledger_head_voltage_evidence", args=[well.id])
    form = {"nominal": 230, "language": "en", "first_day": "2026-07-14", "last_day": "2026-07-14"}
    page = admin_client.get(url, form | {"report": ""}).content
    well.report(minutes(1), VRMS_R=240)
    assert admin_client.get(url, form | {"file": ""}).content == inside(page)
