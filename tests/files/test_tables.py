import codecs
import csv
import html
import io
import re
import zipfile

import openpyxl
import pytest
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from apps.accounts.models import Project
from apps.devices import inventory
from apps.devices.models import Device, ManufacturerModel, Sim
from apps.pipeline.models import CalibrationProfile

A, B, ICCID = "400000011D081B70", "46000000C47CA670", "899001000000000123"
CLEAN = f"device_id,name,ct_ratio,energy_mode,is_active\n{A},Şanlıurfa ığ,40.5,counter,true\n{B},Well,,,false\n"
TURKISH = "Cihaz kimliği;Adı;Akım trafosu oranı;Enerji kipi;Etkin\r\n"
TURKISH += f"{A};Şanlıurfa ığ;40,5;COUNTER;DOĞRU\r\n{B};Well;;;YANLIŞ\r\n"


@pytest.fixture
def import_table(qapu, tmp_path):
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
    "as typed": f"Sıra;Cihaz No;Ad;CT;Enerji modu;Durum\n"
    f"1;{A};Şanlıurfa ığ;40,5;Sayaç;Aktif\n2;{B};Well;-;unknown;Pasif\n3",
    "remarks and a rule": CLEAN.replace("is_active\n", "is_active,Remarks\n---,---\n").replace("true", "true,checked"),
    "from a web page": CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    "from pandas": "," + CLEAN.replace(A, f"0,{A}").replace(B, f"1,{B}"),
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
def test_a_file_gives_the_same_devices_however_it_was_saved(import_table, spelling):
    import_table("devices", SPELLINGS[spelling])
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
        ("devices", f"Liste\nKutu;Yer\n{A};Kuyu\n", 'found are: Kutu, Yer.*device_id, name.*--column "Kutu=NAME"'),
        ("devices", f"device_id,name\n{A},Kuyu ığü\n".encode("cp857"), "is not UTF-8"),
        ("devices", f"device_id,rest_sec (min)\n{A},5\n", "must be in seconds"),
        ("devices", f"device_id,static_ip\n{A},127.1.1.1\n", "iccid: This is missing"),
        ("devices", f"device_id,iccid\n{A},{ICCID}\n{B},{ICCID}\n", "Line 3: An earlier line pairs"),
        ("calibrations", "name,variable,gain\nx,NOPE,1\n", "not in the variable dictionary"),
    ],
    ids=range(19),
)
def test_a_bad_file_is_refused_whole_with_its_cause(import_table, table, content, cause):
    with pytest.raises(CommandError, match=cause):
        import_table(table, content)
    assert [model.objects.count() for model in (Device, Sim, CalibrationProfile)] == [0, 0, 0]


def test_imported_profiles_take_effect(import_table, device):
    import_table(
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
def test_an_export_keeps_ids_and_formulas_as_text_and_imports_unchanged(qapu, import_table, admin_client, suffix):
    qapu.add_device(name="=1+1")
    Sim.objects.create(iccid="899001000000123000")
    CalibrationProfile.objects.create(name="'quoted", variable="AT", gain=1.025, offset=-1).assignments.create()
    pages = {"devices": "devices/device", "sims": "devices/sim", "calibrations": "pipeline/calibrationprofile"}
    files = {table: admin_client.get(f"/admin/{page}/export.{suffix}/").content for table, page in pages.items()}
    for table, content in files.items():
        assert "changed something: 0. Unchanged: 1" in import_table(table, content)
    if suffix == "csv":
        assert b",'=1+1," in files["devices"]
        assert b"'899001000000123000" in files["sims"]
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
    assert "ct_ratio 20.0 → 40.5" in preview
    assert Device.objects.get().ct_ratio == 20
    content = re.search('name="content" value="(.*?)"', preview)[1]
    admin_client.post("/admin/devices/device/import/", {"content": content, "confirm": ""})
    assert [device.ct_ratio for device in Device.objects.all()] == [40.5, None]


def test_a_spreadsheets_error_is_no_name(import_table):
    with pytest.raises(CommandError, match="#N/A is a spreadsheet's error"):
        import_table("devices", f"device_id,name\n{A},#N/A\n")


def test_a_workbook_that_is_damaged_far_down_is_refused_with_a_message(import_table):
    whole, damaged = zipfile.ZipFile(io.BytesIO(workbook(["device_id"], *[[A]] * 3000))), io.BytesIO()
    with zipfile.ZipFile(damaged, "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, whole.read(name).replace(b'<row r="2999"', b"<<"))
    with pytest.raises(CommandError, match="cannot be read"):
        import_table("devices", damaged.getvalue())


@pytest.mark.parametrize("name", ["Kuyu №3", "\N{MINUS SIGN}2.5", "Çiftlik ½ €", "Unknown"])
def test_utf_8_is_read_as_written(import_table, name):
    import_table("devices", f"device_id,name\n{A},{name}\n")
    assert Device.objects.get().name == name


def test_what_is_ignored_or_missing_is_noted_and_other_headings_can_be_named(import_table):
    content = f"Sıra;Kutu;ct_ratio;Not\n1;{A};unavailable;x\n2;{B};-;y\n"
    printed = import_table("devices", content, "--column=Kutu=device_id", "--column=Not=")
    assert "The column Sıra numbers the rows, and is ignored.\nMissing values, which change nothing: 2." in printed
    assert Device.objects.count() == 2


@pytest.mark.parametrize("table", ["devices", "sims"])
def test_a_row_with_a_device_and_its_sim_makes_both_and_pairs_them(import_table, table):
    content = f"Cihaz;Ad;ICCID;IP adresi;Durum\n{A};Kuyu 1;{ICCID};127.1.1.1;Aktif\n"
    assert "paired" in import_table(table, content, "--dry-run")
    assert inventory.sim_of(A) is None
    import_table(table, content)
    assert Device.objects.get().name == "Kuyu 1"
    assert Sim.objects.get().static_ip == "127.1.1.1"
    assert inventory.sim_of(A) == ICCID
    assert "Unchanged: 1" in import_table(table, content)
    for device_id, iccid in [(B, ICCID), (A, f"{ICCID}4")]:
        with pytest.raises(CommandError, match=f"SIM {ICCID} is in device {A}"):
            import_table(table, f"device_id,iccid\n{device_id},{iccid}\n")


def test_the_right_to_import_sims_is_none_to_change_devices(qapu, client, django_user_model):
    user = django_user_model.objects.create(username="clerk", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=["view_sim", "add_sim", "change_sim"]))
    client.force_login(user)
    file = SimpleUploadedFile("x.csv", f"device_id,iccid\n{A},{ICCID}\n".encode())
    assert "You may not add and change devices" in client.post("/admin/devices/sim/import/", {"file": file}).text


@pytest.mark.parametrize("query", ["q=Kuyu", "energy_mode__exact=counter&o=1"])
def test_the_export_button_follows_the_lists_search_and_filter(qapu, admin_client, query):
    qapu.add_device(A, name="Kuyu", energy_mode="counter")
    qapu.add_device(B, name="Well")
    link = re.search(r'href="([^"]*export\.csv[^"]*)"', admin_client.get(f"/admin/devices/device/?{query}").text)[1]
    rows = csv.reader(admin_client.get(html.unescape(link)).text.splitlines())
    assert [row[1] for row in rows] == ["name", "Kuyu"]


def test_a_turkish_user_gets_csv_for_turkish_excel_and_it_imports_unchanged(qapu, import_table, admin_client):
    Sim.objects.create(iccid=ICCID, static_ip="127.100.100.100")
    CalibrationProfile.objects.create(name="Düzeltme", variable="AT", gain=1.025, offset=-0.5)
    for table, page, row in [
        ("sims", "devices/sim", f"'{ICCID};'127.100.100.100;active"),
        ("calibrations", "pipeline/calibrationprofile", "Düzeltme;AT;1,025;-0,5;;;"),
    ]:
        content = admin_client.get(f"/admin/{page}/export.csv/", headers={"Accept-Language": "tr"}).content
        assert content.startswith(codecs.BOM_UTF8)
        assert content.decode().splitlines()[1] == row
        assert "changed something: 0. Unchanged: 1" in import_table(table, content)


@pytest.mark.parametrize("spelling", ["çayır birliği", "ÇAYIR BİRLİĞİ", "cayir birligi"])
def test_a_name_matches_whatever_its_case_and_accents(import_table, spelling):
    project = Project.objects.create(name="Çayır Birliği")
    model = ManufacturerModel.objects.filter(**Device._meta.get_field("model").get_limit_choices_to()).first()
    model.name = "Çayır Birliği"
    model.save()
    CalibrationProfile.objects.create(name="Çayır Birliği", variable="AT")
    import_table("devices", f"device_id,project,model,time_zone\n{A},{spelling},{spelling},EUROPE/İSTANBUL\n")
    import_table("calibrations", f"name,variable,gain,device\n{spelling},AT,2,HEPSİ\n")
    assert Device.objects.get().project == project
    assert Device.objects.get().model == model
    assert CalibrationProfile.objects.get().name == "Çayır Birliği"
    assert CalibrationProfile.objects.get().gain == 2


def test_an_exact_name_wins_and_an_ambiguous_one_is_refused(import_table):
    for name in ("Sıra", "Şıra"):
        Project.objects.create(name=name)
    with pytest.raises(CommandError, match="Line 2: project: sira matches several projects: Sıra, Şıra"):
        import_table("devices", f"device_id,project\n{A},sira\n")
    import_table("devices", f"device_id,project\n{A},Şıra\n")
    assert Device.objects.get().project.name == "Şıra"


def test_two_spellings_of_a_new_profile_make_one_profile(qapu, import_table):
    qapu.add_device(A)
    import_table("calibrations", f"name,variable,device\nDüzeltme,AT,all\nDUZELTME,AT,{A}\n")
    assert CalibrationProfile.objects.get().assignments.count() == 2


def test_one_file_pairs_a_sim_and_moves_devices_to_another_project(qapu, import_table):
    """The suite's check of the lock order watches this import, which takes device, inventory and station locks."""
    old, new = Project.objects.create(name="Old"), Project.objects.create(name="New")
    old.members.create(user=qapu.add_person().user, role="admin")
    for device_id in (A, B):
        qapu.add_device(device_id, project=old.pk)
    import_table("devices", f"device_id,project,time_zone,iccid\n{B},New,,\n{A},New,,{ICCID}\n{B},,UTC,\n")
    assert [device.project for device in Device.objects.all()] == [new, new]
    assert Device.objects.get(pk=B).time_zone == "UTC"
    assert inventory.sim_of(A) == ICCID
