import openpyxl
import pytest
from django.core.management import CommandError
from django.utils import timezone

from apps.devices.models import DeviceContact
from apps.ledger.models import Entry
from tests.support.packets import packet

CLEAN = "time,VRMS_R,AE_TOT\n2026-03-01 10:00,260.5,1234.5\n2026-03-02 10:30,,2\n"
SPELLINGS = {
    "clean": CLEAN,
    "Turkish Excel": "Sayaç dökümü\r\n\r\nZaman;vrms_r (V);AE_TOT\r\n"
    "1.03.2026 10:00;260,5;1.234,5\r\n2.03.2026 10:30;-;2\r\n;;\r\n",
    "slashes and two columns": "Tarih;Saat;VRMS_R;AE_TOT\n"
    "01/03/2026;10:00:00;260,5;1234,5\n02/03/2026;10:30:00;NaN;2\n",
    "offsets, newest first": "TIME\tAE_TOT\tVRMS_R\n"
    "2026-03-02T07:30:00Z\t2\t\n2026-03-01T08:00:00+01:00\t1,234.5\t260.5\n",
    "Turkish words and clock": "Zaman (gg.aa.yyyy);VRMS_R;AE_TOT (kwh)\n"
    "1 Mart 2026 10.00;260,5;1234,5\n02.03.2026 10:30 GMT+3;;2\n",
    "day numbers, from column C": ",,time,VRMS_R,AE_TOT\n,,46082.41666667,260.5,1234.5\n,,46083.4375,,2\n",
    "long": "time,variable,value\n"
    "1 Mar 2026 10:00 AM,VRMS_R,260.5\n1772348400,ae_tot,1234.5\n2026/03/02 10:30,AE_TOT,2\n",
}


@pytest.fixture
def import_file(device, tmp_path):
    def run(content, *options):
        (tmp_path / "file").write_bytes(content.encode("cp1254"))
        printed = device.qapu.command("import_readings", device.id, tmp_path / "file", *options)
        device.qapu.work()
        return printed

    return run


def points(device):
    return [
        (point["time"][:16], point["value"]) for point in device.qapu.rows(f"{device.path}/series", variable="AE_DELTA")
    ]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_history_comes_out_the_same_however_it_was_saved(import_file, device, spelling):
    import_file(SPELLINGS[spelling])
    assert points(device) == [("2026-03-01T10:00", 1234.5), ("2026-03-02T10:30", 2)]
    assert device.series("VRMS_R") == [260.5]


def test_it_is_calibrated_and_counted_once_raises_no_alarm_and_does_not_count_as_contact(import_file, device):
    device.watch(("AE_TOT", ">", 0))
    device.change(ct_ratio=2)
    content = f"{CLEAN}{timezone.now().isoformat()},,1\n"
    assert "Would queue 3" in import_file(content, "--dry-run")
    assert device.used() == 0
    import_file(content)
    assert "Queued 0" in import_file(content.replace("1234.5", "9"))
    assert device.used() == 2475
    assert device.alarms() == []
    assert not DeviceContact.objects.exists()
    assert device.qapu.call("get", f"{device.path}/ledger/verify")["valid"]


def test_live_packets_go_before_an_import(device, tmp_path, settings):
    settings.QAPU_BATCH_SIZE = 1
    (tmp_path / "file").write_text(CLEAN)
    device.qapu.command("import_readings", device.id, tmp_path / "file")
    device.qapu.accept(packet(device.id, AT=1))
    device.qapu.settle()
    assert Entry.objects.order_by("sequence").first().kind == "packet"


def test_a_last_day_on_which_the_device_has_reported_is_not_filled_unasked(import_file, device):
    device.send("2026-03-02 08:00", AE_TOT=5)
    with pytest.raises(CommandError, match="count twice"):
        import_file("time;AE_TOT\n01.03.2026;900\n02.03.2026;1000\n")


def test_a_whole_days_amount_is_judged_over_its_day(import_file, device):
    device.send("2026-03-01 23:50", AE_TOT=5)
    import_file("time;AE_TOT\n02.03.2026;900\n")
    assert device.used() == 905


def test_a_time_that_the_device_has_reported_for_is_not_filled_unasked(import_file, device):
    device.send("2026-03-01 18:00", AE_TOT=5)
    with pytest.raises(CommandError, match="count twice"):
        import_file(CLEAN)
    import_file(CLEAN, "--among-packets")
    assert device.used() == 1241.5


def test_options_settle_what_a_file_leaves_open(import_file, device):
    content = 'When,Aktif Enerji,Note\n01/03/2026 10:00,"1,234",fine\n'
    options = ["--column=When=time", "--column=Aktif Enerji=AE_TOT", "--column=note=", "--month-first", "--decimal=,"]
    import_file(content, *options, "--time-zone=UTC")
    assert points(device) == [("2026-01-03T13:00", 1.234)]


def test_naming_a_column_does_not_hide_its_unit_unless_that_is_said_too(import_file, device):
    content = "time,Enerji (Wh)\n2026-03-01 10:00,1500\n"
    assert "sum 1500\n" in import_file(content, "--column=Enerji=AE_TOT (kWh)", "--dry-run")
    assert "converted from Wh to kWh" in import_file(content, "--column=Enerji=AE_TOT")
    assert device.used() == 1.5


def test_mean_power_becomes_energy(import_file, device):
    content = "Zaman;Güç kW\n01.03.2026 10:15;30\n01.03.2026 10:30;10\n01.03.2026 12:00;8\n"
    for options, cause in [([], "is power.*--interval"), (["--interval=60"], "15 minutes apart")]:
        with pytest.raises(CommandError, match=cause):
            import_file(content, "--column=Güç kW=AE_TOT", *options)
    import_file(content, "--column=Güç kW=AE_TOT", "--interval=15")
    assert device.series("AE_DELTA") == [7.5, 2.5, 2]


def test_the_indexes_of_tariff_bands_are_added_up_and_a_row_that_lacks_one_is_left_out(import_file, device):
    device.change(energy_mode="counter")
    content = (
        "Tarih;Endeks T1;Endeks T2;Endeks T3\n01.03.2026;100;20;300\n02.03.2026;110;-;310\n03.03.2026;120;25;330\n"
    )
    printed = import_file(content, *(f"--column=Endeks T{band}=AE_TOT" for band in (1, 2, 3)))
    assert "AE_TOT is the sum of Endeks T1 + Endeks T2 + Endeks T3" in printed
    assert device.series("AE_TOT") == [420, 475]
    assert device.used() == 55


def test_24_00_is_the_next_midnight(import_file, device):
    import_file("tarih;saat;AE_TOT\n01.03.2026;24:00;1\n")
    assert points(device) == [("2026-03-02T00:00", 1)]


def test_a_workbook_with_a_formula_that_was_never_computed_is_refused(device, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "AE_TOT"])
    book.active.append(["2026-03-01 10:00", "=1+1"])
    book.save(tmp_path / "file")
    with pytest.raises(CommandError, match="formula in B2"):
        device.qapu.command("import_readings", device.id, tmp_path / "file")


def test_the_hour_that_clocks_repeat_keeps_both_of_its_readings(import_file, device):
    import_file("time,AE_TOT\n2024-10-27 02:30,1\n2024-10-27 02:30,2\n", "--time-zone=Europe/Berlin")
    assert points(device) == [("2024-10-27T03:30", 1), ("2024-10-27T04:30", 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,AT\n01/02/2026 10:00,1\n", "Line 2: .*day first or month first"),
        ("time;AE_TOT\n1.03.2026 10:00;1.234\n", "decimal mark or a thousands mark"),
        (CLEAN + "2026-03-03 10:00,warm,1\n", "Line 4: warm is not a number"),
        (CLEAN + "Total,,1236.5\n", "Line 4: Total is not a date"),
        (CLEAN + "10:45,,1\n", "10:45 is not a date"),
        (CLEAN + "2026-03-03 10:00 EST,,1\n", "not a date"),
        (CLEAN + "2019-03-03 10:00,,1\n", "before 2020"),
        (CLEAN + "2026-03-02 10:30,,3\n", "other values"),
        ("time,Volts\n2026-03-01 10:00,1\n", "--column"),
        ("time,AE_TOT (kvarh)\n2026-03-01 10:00,1\n", "would be read as kWh"),
        ("Time (CET),AT\n2026-03-01 10:00,1\n", "ambiguous time zone"),
        ("tarih;saat;AT\n05.01.2026;10:00-11:00;1\n", "is a range"),
        ("time,AT\nJan 2026,1\n", "not a date"),
        ("time;AT;AE_TOT\n1.03.2026 10:00;0,5;1.025\n", "decimal mark or a thousands mark"),
        ("time,variable,value\n2026-03-01 10:00,,1\n", "no variable"),
        ("time,AT\n05.01.2026 10-11,1\n", "not a date"),
        (CLEAN + "time,VRMS_R,AE_TOT (Wh)\n2026-03-03 10:00,,3\n", "Line 4: time is not a date"),
        (CLEAN.replace("1234.5", '"1234.5'), "Line 2 has a quotation mark"),
        ("AT,AH\n1,2\n", "needs a column time"),
    ],
    ids=range(19),
)
def test_a_bad_or_ambiguous_file_is_refused_whole_with_its_cause(import_file, device, content, cause):
    with pytest.raises(CommandError, match=cause):
        import_file(content)
    assert device.qapu.status()["completed"] == 0


@pytest.mark.parametrize(
    ("mode", "energy", "cause"),
    [("interval", range(100, 106), "keeps rising"), ("counter", [5, 1] * 5, "often falls")],
    ids=["totals as amounts", "amounts as totals"],
)
def test_energy_that_does_not_fit_the_devices_mode_is_refused_unless_that_is_meant(
    import_file, device, mode, energy, cause
):
    device.change(energy_mode=mode)
    content = "time,AE_TOT\n" + "".join(f"2026-03-01 1{hour}:00,{value}\n" for hour, value in enumerate(energy))
    with pytest.raises(CommandError, match=cause):
        import_file(content)
    assert f"Queued {len(energy)} readings" in import_file(content, "--trust-mode")


def sums(device, period="1d"):
    return {start: row["sum"] for start, row in device.windows("AE_DELTA", period).items() if row["sum"]}


@pytest.mark.parametrize(
    ("content", "options", "days"),
    [
        ("Tarih;Saat;AE_TOT\n30.06.2026;24:00;500\n", [], {"2026-06-30": 500}),
        ("Tarih;AE_TOT\n30.06.2026;500\n", [], {"2026-06-30": 500}),
        ("Tarih;AE_TOT\n27.06.2026;300\n30.06.2026;500\n", [], {"2026-06-27": 300, "2026-06-30": 500}),
        ("time,AE_TOT\n2026-06-30 23:00,1\n2026-07-01 00:00,2\n", [], {"2026-06-30": 3}),
        ("time,AE_TOT\n2026-06-30 23:00,1\n2026-07-01 00:00,2\n", ["--rows-begin"], {"2026-06-30": 1, "2026-07-01": 2}),
    ],
    ids=["24:00", "a date", "dates with a gap", "rows end", "rows begin"],
)
def test_an_imported_amount_lands_on_its_day(import_file, device, content, options, days):
    import_file(content, *options)
    assert sums(device) == pytest.approx(days)


def test_monthly_meter_readings_land_in_the_month_before_each(import_file, device):
    device.change(energy_mode="counter")
    import_file("Tarih;AE_TOT\n01.04.2026;1000\n01.05.2026;1900\n01.06.2026;4000\n")
    assert sums(device, "1m") == pytest.approx({"2026-04-01": 900, "2026-05-01": 2100})
