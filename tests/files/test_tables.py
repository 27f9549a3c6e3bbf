import io
import re
import zipfile

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from apps.devices.models import Device, Sim
from apps.pipeline.models import CalibrationProfile

A, B, ICCID = "400000011D081B70", "46000000C47CA670", "899001000000000123"
CLEAN = f"device_id,name,ct_ratio,energy_mode,is_active\n{A},Şanlıurfa ığ,40.5,counter,true\n{B},Well,,,false\n"
TURKISH = "Cihaz kimliği;Adı;Akım trafosu oranı;Enerji kipi;Etkin\r\n"
TURKISH += f"{A};Şanlıurfa ığ;40,5;COUNTER;DOĞRU\r\n{B};Well;;;YANLIŞ\r\n"


@pytest.fixture
def bring(qapu, tmp_path):
    def run(table, content, *options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return qapu.command("import_table", table, tmp_path / "file", *options)

    return run


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "Turkish Excel": TURKISH.encode("cp1254"),
    "with a BOM": TURKISH.encode("utf-8-sig"),
    "Unicode text": TURKISH.replace(";", "\t").encode("utf-16"),
    "a title and empty rows": "Devices, 2026\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    "spaces and case": CLEAN.replace(",", " , ").replace("device_id", "DEVICE ID").replace(A, A.lower()),
    "xlsx": workbook(
        ["List"],
        CLEAN.split("\n")[0].split(","),
        [A, "Şanlıurfa ığ", 40.5, "counter", True],
        [B, "Well", None, None, False],
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_gives_the_same_devices_however_it_was_saved(bring, spelling):
    bring("devices", SPELLINGS[spelling])
    assert list(Device.objects.values_list("pk", "name", "ct_ratio", "energy_mode", "is_active")) == [
        (A, "Şanlıurfa ığ", 40.5, "counter", True),
        (B, "Well", None, "interval", False),
    ]


@pytest.mark.parametrize(
    ("table", "content", "cause"),
    [
        (
            "sims",
            f"iccid\n{ICCID}\n8.99E+17\n",
            r"Line 3: A spreadsheet has turned this ICCID into the number 8.99E\+17",
        ),
        ("sims", "iccid;status\n8,99E+17;active\n", "spreadsheet has turned"),
        ("sims", "iccid\n899001000000123000\n", "spreadsheet has turned"),
        ("sims", workbook(["iccid"], [int(ICCID)]), "spreadsheet has turned"),
        ("sims", f"iccid,static_ip\n{ICCID},127.1.1.1\n{ICCID}4,127.1.1.1\n", "Line 3: static_ip: .* already exists"),
        ("devices", CLEAN + "400000011D081B71,x\n", "Line 4: device_id: .*family code"),
        ("devices", CLEAN + f"{A},Other\n", "Line 4: name: Line 2 gives another value"),
        ("devices", f"device_id;ct_ratio\n{A};1.000\n", "decimal mark or a thousands mark"),
        ("devices", f"device_id,ct_ratio\n{A},40,5\n", "without a heading"),
        ("devices", f"device_id,ratio\n{A},40\n", "column ratio is unknown"),
        ("devices", f"device_id,project\n{A},Nobody\n", "Nobody is not known"),
        ("devices", b"\xd0\xcf\x11\xe0\x00\x00", "is not UTF-8"),
        ("devices", b"PK\3\4 torn", "cannot be read"),
        ("calibrations", "name,variable,gain\nx,NOPE,1\n", "not in the variable dictionary"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_whole_with_its_cause(bring, table, content, cause):
    with pytest.raises(CommandError, match=cause):
        bring(table, content)
    assert [model.objects.count() for model in (Device, Sim, CalibrationProfile)] == [0, 0, 0]


def test_imported_profiles_take_effect(bring, device):
    bring(
        "calibrations",
        f"name;variable;gain;offset;device\nOwn;irms;1,025;-0,5;{device.id}\nAll;AT;2;0;all\nIdle;AH;2;0;\n",
    )
    device.send(IRMS_R=100, AT=1, AH=50)
    assert {name: round(device.latest()[name], 6) for name in ("IRMS_R", "AT", "AH")} == {
        "IRMS_R": 102,
        "AT": 2,
        "AH": 50,
    }


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_an_export_keeps_ids_and_formulas_as_text_and_imports_unchanged(qapu, bring, admin_client, suffix):
    qapu.add_device(name="=1+1")
    Sim.objects.create(iccid="899001000000123000")
    CalibrationProfile.objects.create(name="'quoted", variable="AT", gain=1.025, offset=-1).assignments.create()
    pages = {"devices": "devices/device", "sims": "devices/sim", "calibrations": "pipeline/calibrationprofile"}
    files = {table: admin_client.get(f"/admin/{page}/export.{suffix}/").content for table, page in pages.items()}
    for table, content in files.items():
        assert "changed something: 0. Unchanged: 1" in bring(table, content)
    if suffix == "csv":
        assert (b",'=1+1," in files["devices"], b"'899001000000123000" in files["sims"]) == (True, True)
    else:
        cells = [
            openpyxl.load_workbook(io.BytesIO(files[table])).active[at]
            for table, at in (("devices", "B2"), ("sims", "A2"))
        ]
        assert [(cell.value, cell.data_type) for cell in cells] == [("=1+1", "s"), ("899001000000123000", "s")]


def test_the_admin_previews_an_import_and_changes_nothing_until_it_is_confirmed(qapu, admin_client):
    qapu.add_device(A, ct_ratio=20)
    preview = admin_client.post(
        "/admin/devices/device/import/", {"file": SimpleUploadedFile("x.csv", CLEAN.encode())}
    ).text
    assert ("ct_ratio 20.0 → 40.5" in preview, Device.objects.get().ct_ratio) == (True, 20)
    content = re.search('name="content" value="(.*?)"', preview)[1]
    admin_client.post("/admin/devices/device/import/", {"content": content, "confirm": ""})
    assert [device.ct_ratio for device in Device.objects.all()] == [40.5, None]


def test_a_spreadsheets_error_is_no_name(bring):
    with pytest.raises(CommandError, match="#N/A is a spreadsheet's error"):
        bring("devices", f"device_id,name\n{A},#N/A\n")


def test_a_workbook_that_is_damaged_far_down_is_refused_with_a_message(bring):
    whole, damaged = zipfile.ZipFile(io.BytesIO(workbook(["device_id"], *[[A]] * 3000))), io.BytesIO()
    with zipfile.ZipFile(damaged, "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, whole.read(name).replace(b'<row r="2999"', b"<<"))
    with pytest.raises(CommandError, match="cannot be read"):
        bring("devices", damaged.getvalue())
